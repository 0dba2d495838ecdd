package process

import "syscall"

// dieWithParent leaves no program behind when a test times out, which skips Cleanup.
func dieWithParent() *syscall.SysProcAttr { return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL} }
