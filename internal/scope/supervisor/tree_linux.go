package supervisor

import (
	"os"
	"strconv"
	"syscall"
	"unsafe"
)

// adoptOrphans makes this process the parent of every descendant whose own parent exits.
func adoptOrphans() error {
	const setChildSubreaper = 36 // PR_SET_CHILD_SUBREAPER
	_, _, errno := syscall.RawSyscall(syscall.SYS_PRCTL, setChildSubreaper, 1, 0)
	if errno != 0 {
		return errno
	}
	return nil
}

// childAttributes ties the child to the supervisor's main thread, on which package initialisation runs.
func childAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
}

// hasChildren neither waits for a child nor collects one.
func hasChildren() bool {
	const anyChild = 0 // P_ALL
	const onlyLook = syscall.WEXITED | syscall.WNOHANG | syscall.WNOWAIT
	var info [16]uint64 // room for a siginfo_t
	_, _, errno := syscall.Syscall6(syscall.SYS_WAITID, anyChild, 0, uintptr(unsafe.Pointer(&info)), onlyLook, 0, 0)
	return errno != syscall.ECHILD
}

// parents maps every visible process to its parent.
func parents() map[int]int {
	table := map[int]int{}
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		if pid, err := strconv.Atoi(entry.Name()); err == nil {
			table[pid] = ParentOf(pid)
		}
	}
	return table
}

// ParentOf returns the id of a process's parent, or 0 for a process that has gone.
func ParentOf(pid int) int {
	stat, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/stat")
	return parentInStat(stat)
}

// parentInStat reads a line of the form "pid (name) S ppid ...". The name may hold anything, brackets too,
// and the state S is one letter.
func parentInStat(stat []byte) int {
	start := len(stat)
	for i, char := range stat {
		if char == ')' {
			start = min(i+len(") S "), len(stat))
		}
	}
	end := start
	for end < len(stat) && stat[end] != ' ' {
		end++
	}
	parent, _ := strconv.Atoi(string(stat[start:end]))
	return parent
}
