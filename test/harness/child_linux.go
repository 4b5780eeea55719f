package harness

import "syscall"

// childAttributes keep Ctrl-C from a child, so that servers stop in order, and end it with
// this process, even after a panic.
func childAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
}
