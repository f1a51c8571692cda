//go:build unix

package worktree

import (
	"errors"
	"fmt"
	"os"
	"testing"
)

// TestMain keeps the person's own git settings from every test, once, so that tests may run in parallel.
func TestMain(m *testing.M) {
	home, err := os.MkdirTemp("", "meltemi-home-")
	for name, value := range map[string]string{
		"HOME":                home,
		"XDG_CONFIG_HOME":     home,
		"GIT_CONFIG_GLOBAL":   os.DevNull,
		"GIT_CONFIG_NOSYSTEM": "1",
		"GIT_EDITOR":          "true",
	} {
		err = errors.Join(err, os.Setenv(name, value))
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	status := m.Run()
	_ = os.RemoveAll(home) // it is in the system's temporary folder
	os.Exit(status)
}
