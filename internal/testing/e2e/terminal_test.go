//go:build e2e && linux

package e2e

import (
	"bufio"
	"fmt"
	"os"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/planner/planner/internal/testing/testrig"
)

// decline runs a command on a terminal, answers no to its plan and yes to anything else, and returns all that it printed.
func (c *cluster) decline(args ...string) string {
	c.t.Helper()
	keyboard, terminal := c.openTerminal()
	defer keyboard.Close()
	cmd := c.command(args...)
	cmd.Stdin = terminal
	pipe, err := cmd.StdoutPipe()
	testrig.Must(c.t, err)
	cmd.Stderr = cmd.Stdout
	testrig.Must(c.t, cmd.Start())
	testrig.Must(c.t, terminal.Close())

	var printed string
	for output := bufio.NewReader(pipe); err == nil; {
		var part string
		part, err = output.ReadString(']')
		printed += part
		if !strings.HasSuffix(printed, "[yes/no]") {
			continue
		}
		answer := "yes"
		if strings.Contains(printed, "Apply this plan") {
			answer = "no"
		}
		fmt.Fprintln(keyboard, answer)
	}
	testrig.Fails(c.t, cmd.Wait(), "exit status 1")
	testrig.Contains(c.t, printed, "not confirmed")
	return printed
}

func (c *cluster) openTerminal() (keyboard, terminal *os.File) {
	keyboard, err := os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0)
	testrig.Must(c.t, err)
	testrig.Must(c.t, unix.IoctlSetPointerInt(int(keyboard.Fd()), unix.TIOCSPTLCK, 0))
	number, err := unix.IoctlGetInt(int(keyboard.Fd()), unix.TIOCGPTN)
	testrig.Must(c.t, err)
	terminal, err = os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|unix.O_NOCTTY, 0)
	testrig.Must(c.t, err)
	return keyboard, terminal
}
