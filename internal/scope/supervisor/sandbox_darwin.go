package supervisor

import "syscall"

func startSandboxed([]string, *syscall.SysProcAttr) (child int, err error) { return 0, syscall.ENOTSUP }
