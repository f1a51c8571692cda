package harness

import (
	"bytes"
	"os"
	"path/filepath"
	"strconv"
)

// Processes lists the running processes that have this sandbox's environment, and so were started from it.
func (b *Box) Processes() (pids []int) {
	environments, _ := filepath.Glob("/proc/[0-9]*/environ")
	for _, path := range environments {
		if env, _ := os.ReadFile(path); bytes.Contains(env, []byte("HOME="+b.Root+"/home\x00")) {
			pid, _ := strconv.Atoi(filepath.Base(filepath.Dir(path)))
			pids = append(pids, pid)
		}
	}
	return pids
}
