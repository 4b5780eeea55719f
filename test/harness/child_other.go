//go:build !linux

package harness

import "syscall"

// childAttributes leave a child in this process group: nothing else ends it on Ctrl-C.
func childAttributes() *syscall.SysProcAttr { return nil }
