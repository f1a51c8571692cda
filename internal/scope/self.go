package scope

import (
	"os"

	"meltemi/internal/fspath"
)

// Self returns a path that starts this program again, also after an upgrade has taken its file away.
// While the file is there it is the path that people know, since process lists and `fleet` show it.
func Self() (string, error) {
	running, err := runningBinary()
	if err != nil {
		return "", err
	}
	if known, err := os.Executable(); err == nil && fspath.Same(known, running) {
		return known, nil
	}
	return running, nil
}
