//go:build unix

package scope

import (
	"strings"

	"meltemi/internal/scope/supervisor"
)

// Enclosing returns the scopes that pid is in, innermost first. A process that has exited may have been in any
// scope, so it gets one with an unknown owner.
func Enclosing(pid int) (scopes []Scope) {
	for pid > 1 {
		parent, arguments, exists := identify(pid)
		if !exists {
			return append(scopes, Scope{})
		}
		if name, rest, _ := strings.Cut(arguments, "\x00"); supervisor.IsName(name) {
			label, _, _ := strings.Cut(rest, "\x00")
			scopes = append(scopes, Scope{Owner: parent, Label: label})
		}
		pid = parent
	}
	return scopes
}
