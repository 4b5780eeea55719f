package main

import (
	"fmt"
	"os"
)

// console prints the demo, in bold and colour only on a terminal.
type console struct{ terminal bool }

func (c console) heading(text string) { fmt.Printf("\n%s\n", c.styled("1", "# "+text)) }

func (c console) command(line string) { fmt.Println(c.styled("36", "$ "+line)) }

func (c console) styled(code, text string) string {
	if !c.terminal || os.Getenv("NO_COLOR") != "" {
		return text
	}
	return "\x1b[" + code + "m" + text + "\x1b[0m"
}
