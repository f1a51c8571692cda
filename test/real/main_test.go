//go:build real && linux

// Package real runs the real agent CLIs against the model stub: `go test -tags real ./test/real`,
// after install.sh. The tests run in a network namespace that has only loopback, with an
// environment made from nothing.
package real

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"meltemi/test/harness"
	"meltemi/test/offline"
)

const (
	// goVariable carries the path of the go command, and cacheVariable its build cache, for tests that run a Go check.
	goVariable    = "MELTEMI_TEST_GO"
	cacheVariable = "MELTEMI_TEST_GOCACHE"
)

func TestMain(m *testing.M) {
	if !offline.IsInside() {
		os.Exit(runOffline())
	}
	if err := offline.RaiseLoopback(); err != nil {
		panic(err)
	}
	harness.Main(m)
}

// runOffline builds meltemi, and then runs this test binary again, cut off.
func runOffline() int {
	defer harness.Build()()
	cache, _ := os.UserCacheDir()
	goCommand, _ := exec.LookPath("go")
	goCache := cmp.Or(os.Getenv("GOCACHE"), filepath.Join(cache, "go-build"))
	if err := offline.RunAgain(os.Args[1:], goVariable+"="+goCommand, cacheVariable+"="+goCache); err != nil {
		fmt.Fprintln(os.Stderr, "the tests, in their own network namespace:", err)
		return 1
	}
	return 0
}
