package scope

import (
	"cmp"
	"errors"
	"os"
	"os/exec"
	"syscall"
	"unsafe"

	"golang.org/x/sys/windows"
)

var resumeProcess = windows.NewLazySystemDLL("ntdll.dll").NewProc("NtResumeProcess")

// launch starts c suspended, so that it is inside the job before it can start anything. The job
// ends when its only handle closes, on purpose or because this process died.
func launch(c Command, stdio []*os.File) (wait func() int, end func(), err error) {
	job, err := windows.CreateJobObject(nil, nil)
	if err != nil {
		return nil, nil, err
	}
	end = func() { _ = windows.CloseHandle(job) }
	var limits windows.JOBOBJECT_EXTENDED_LIMIT_INFORMATION
	limits.BasicLimitInformation.LimitFlags = windows.JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE
	_, err = windows.SetInformationJobObject(job, windows.JobObjectExtendedLimitInformation,
		uintptr(unsafe.Pointer(&limits)), uint32(unsafe.Sizeof(limits)))
	if err != nil {
		end()
		return nil, nil, err
	}
	child, err := os.StartProcess(c.Argv[0], c.Argv, &os.ProcAttr{
		Dir:   c.Dir,
		Env:   c.Env,
		Files: stdio,
		Sys: &syscall.SysProcAttr{
			CmdLine:       c.WindowsLine,
			CreationFlags: windows.CREATE_SUSPENDED | windows.CREATE_NEW_PROCESS_GROUP | windows.CREATE_NO_WINDOW,
		},
	})
	if err != nil {
		end()
		return nil, nil, err
	}
	if err := enter(job, child.Pid); err != nil {
		end()
		return nil, nil, errors.Join(err, child.Kill(), child.Release())
	}
	wait = func() int {
		state, err := child.Wait()
		if err != nil {
			return -1
		}
		return state.ExitCode()
	}
	return wait, end, nil
}

func enter(job windows.Handle, pid int) error {
	process, err := windows.OpenProcess(
		windows.PROCESS_SET_QUOTA|windows.PROCESS_TERMINATE|windows.PROCESS_SUSPEND_RESUME, false, uint32(pid))
	if err != nil {
		return err
	}
	defer func() { _ = windows.CloseHandle(process) }()
	if err := markScoped(process); err != nil {
		return err
	}
	if err := windows.AssignProcessToJobObject(job, process); err != nil {
		return err
	}
	if status, _, _ := resumeProcess.Call(uintptr(process)); status != 0 {
		return windows.NTStatus(status)
	}
	return nil
}

// Shell returns the command that runs a line which the user wrote.
func Shell(line string) Command {
	interpreter := cmp.Or(os.Getenv("ComSpec"), `C:\Windows\System32\cmd.exe`)
	return Command{Argv: []string{interpreter, "/d", "/s", "/c", line}, WindowsLine: `cmd.exe /d /s /c "` + line + `"`}
}

// Detach makes cmd independent of this process and its terminal.
func Detach(cmd *exec.Cmd) {
	cmd.SysProcAttr = &syscall.SysProcAttr{CreationFlags: windows.DETACHED_PROCESS | windows.CREATE_NEW_PROCESS_GROUP}
}

// Unscoped returns c as an ordinary command, for one that is given the user's terminal.
func (c Command) Unscoped() *exec.Cmd {
	return &exec.Cmd{
		Path:        c.Argv[0],
		Args:        c.Argv,
		Env:         c.Env,
		Dir:         c.Dir,
		SysProcAttr: &syscall.SysProcAttr{CmdLine: c.WindowsLine},
	}
}

// Yield lets every other program have the processor before this detached process and those that it starts.
func Yield() { _ = windows.SetPriorityClass(windows.CurrentProcess(), windows.IDLE_PRIORITY_CLASS) }

// OnTerminal returns c as a command that is to be given the user's terminal, and a function to call once it has ended.
func (c Command) OnTerminal() (cmd *exec.Cmd, release func(), err error) {
	c.Env = c.environment()
	return c.Unscoped(), func() {}, nil
}
