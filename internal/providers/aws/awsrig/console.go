//go:build linux

package awsrig

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"strings"

	"github.com/planner/planner/internal/testing/testrig"
)

// consoleSize is how much of a console's output EC2 keeps.
const consoleSize = 64 << 10

// SetConsole says what an instance has printed on its console. output must not call the account.
func (a *Account) SetConsole(instance string, output func() string) {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	a.consoles[instance] = output
}

// serveConsole takes the place of moto, which has the same sample for every instance. A serial line ends its lines with two characters.
func (a *Account) serveConsole(c call) reply {
	var output string
	if read := a.consoles[c.form.Get("InstanceId")]; read != nil {
		output = tail(strings.ReplaceAll(read(), "\n", "\r\n"), consoleSize)
	}
	const answer = "<GetConsoleOutputResponse><output>%s</output></GetConsoleOutputResponse>"
	return reply{status: http.StatusOK, body: fmt.Appendf(nil, answer, base64.StdEncoding.EncodeToString([]byte(output)))}
}

// attachConsole makes a file of the machine's own disk its console, before its user data runs.
func (f *Fleet) attachConsole(i Instance, m *booted) {
	const file = "var/log/console"
	testrig.WriteFiles(f.t, f.disk(m, "upper"), map[string]string{
		file: "",
		"etc/systemd/system/cloud-init-local.service.d/console.conf": "[Service]\nExecStartPre=/bin/ln -sf /" + file + " /dev/console\n",
	})
	f.account.SetConsole(i.ID, func() string { return f.read(m, file) })
}
