//go:build linux

package main

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"meltemi/runtime/work"
	"meltemi/test/harness"
)

// noSpare is the configuration under which no tree is made ahead.
const noSpare = "[sessions]\nspare = false\n"

// settle waits until what earlier commands left running in the background has ended, so that it takes
// no time from the next one: meltemi's chores, and the packing that git starts after a large commit.
func settle(b *harness.Box) {
	b.Eventually("the background work to end", func() bool {
		return !slices.ContainsFunc(b.Processes(), isBackgroundWork)
	})
}

func isBackgroundWork(pid int) bool {
	line, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", pid))
	args := strings.Split(string(line), "\x00")
	return filepath.Base(args[0]) == "git" || slices.Contains(args, work.ChoresRole)
}
