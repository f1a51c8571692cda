package scope

import (
	"os"
	"strconv"
	"sync"
	"unsafe"

	"golang.org/x/sys/windows"
)

var (
	kernel         = windows.NewLazySystemDLL("kernel32.dll")
	openJob        = kernel.NewProc("OpenJobObjectW")
	isProcessInJob = kernel.NewProc("IsProcessInJob")
)

// markName names the job that holds all the scopes of one owner, so that others can ask who is in it.
func markName(owner int) *uint16 {
	return windows.StringToUTF16Ptr(`Local\meltemi-scopes-` + strconv.Itoa(owner))
}

var mark = sync.OnceValues(func() (windows.Handle, error) {
	return windows.CreateJobObject(nil, markName(os.Getpid()))
})

// markScoped must come before the process enters its own job, which then nests in this one.
func markScoped(process windows.Handle) error {
	job, err := mark()
	if err != nil {
		return err
	}
	return windows.AssignProcessToJobObject(job, process)
}

// Enclosing returns the scopes that pid is in, without labels. A process that has exited may have been in any
// scope, so it gets one with an unknown owner.
func Enclosing(pid int) (scopes []Scope) {
	process, err := windows.OpenProcess(windows.PROCESS_QUERY_LIMITED_INFORMATION, false, uint32(pid))
	if err != nil {
		return []Scope{{}}
	}
	defer func() { _ = windows.CloseHandle(process) }()
	snapshot, err := windows.CreateToolhelp32Snapshot(windows.TH32CS_SNAPPROCESS, 0)
	if err != nil {
		return []Scope{{}}
	}
	defer func() { _ = windows.CloseHandle(snapshot) }()
	entry := windows.ProcessEntry32{Size: uint32(unsafe.Sizeof(windows.ProcessEntry32{}))}
	for err = windows.Process32First(snapshot, &entry); err == nil; err = windows.Process32Next(snapshot, &entry) {
		if inMark(process, int(entry.ProcessID)) {
			scopes = append(scopes, Scope{Owner: int(entry.ProcessID)})
		}
	}
	return scopes
}

func inMark(process windows.Handle, owner int) bool {
	const jobObjectQuery = 4
	job, _, _ := openJob.Call(jobObjectQuery, 0, uintptr(unsafe.Pointer(markName(owner))))
	if job == 0 {
		return false
	}
	defer func() { _ = windows.CloseHandle(windows.Handle(job)) }()
	var inside int32
	answered, _, _ := isProcessInJob.Call(uintptr(process), job, uintptr(unsafe.Pointer(&inside)))
	return answered == 0 || inside != 0
}
