package supervisor

import (
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

// adoptOrphans has nothing to ask for: macOS hands every orphan to launchd.
func adoptOrphans() error { return nil }

func childAttributes() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setpgid: true} }

func hasChildren() bool { return len(descendants(os.Getpid())) > 0 }

// parents maps every visible process to its parent.
func parents() map[int]int {
	table := map[int]int{}
	all, _ := unix.SysctlKinfoProcSlice("kern.proc.all")
	for i := range all {
		table[int(all[i].Proc.P_pid)] = int(all[i].Eproc.Ppid)
	}
	return table
}
