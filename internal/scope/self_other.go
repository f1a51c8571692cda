//go:build !linux

package scope

import (
	"os"
	"os/exec"
	"path/filepath"

	"meltemi/internal/fspath"
)

// runningBinary names this program. If an upgrade has deleted its file, that is the copy now on PATH.
func runningBinary() (string, error) {
	path, err := os.Executable()
	if err != nil || fspath.Exists(path) {
		return path, err
	}
	return exec.LookPath(filepath.Base(path))
}
