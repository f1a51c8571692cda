//go:build !linux

package headless

import "meltemi/internal/scope"

func landlockVersion() int { return 0 }

func (confinement) start(command scope.Command) (*scope.Process, error) { return scope.Start(command) }
