package scope

import "syscall"

func (Namespaces) attributes() *syscall.SysProcAttr { return &syscall.SysProcAttr{} }
