// Package offline cuts a test program off, so that it may run real agents: it starts the program again
// with loopback as its only network, and with an environment made from nothing. That needs Linux.
package offline

import (
	"cmp"
	"os"
	"path/filepath"
)

const (
	agentsVariable = "MELTEMI_TEST_AGENTS"
	insideVariable = "MELTEMI_TEST_OFFLINE"
)

// IsInside reports whether this process was started by RunAgain.
func IsInside() bool { return os.Getenv(insideVariable) != "" }

// Installed returns the path of something that test/real/install.sh has installed.
func Installed(path ...string) string {
	cache, _ := os.UserCacheDir() // inside there is none, and the variable is set
	folder := cmp.Or(os.Getenv(agentsVariable), filepath.Join(cache, "meltemi-test-agents"))
	return filepath.Join(folder, filepath.Join(path...))
}
