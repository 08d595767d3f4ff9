package aws

import (
	"context"
	"encoding/base64"
	"fmt"
	"strings"
	"time"

	sdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/node/console"
	"github.com/planner/planner/internal/providers/aws/awsapi"
	"github.com/planner/planner/internal/text/terminal"
)

const (
	// bootPatience is how long a machine may keep failing. A new role or route takes a while to work, and the machine tries again.
	bootPatience = 90 * time.Second
	// A wait reads the consoles first after minConsolePause, and then ever less often.
	minConsolePause, maxConsolePause = 2 * time.Second, 30 * time.Second
	// consolesAtOnce bounds the requests for a large group, whose machines all boot alike.
	consolesAtOnce = 20
	quotedLines    = 15
)

// Console returns the last 64 KB that an instance has printed on its console, made safe for a terminal.
func (c *Client) Console(ctx context.Context, instance string) (string, error) {
	found, err := c.ec2().GetConsoleOutput(ctx, &ec2.GetConsoleOutputInput{InstanceId: &instance, Latest: new(true)})
	if awsapi.Code(err) == "UnsupportedOperation" { // The types from before Nitro have only what EC2 saved after the boot.
		found, err = c.ec2().GetConsoleOutput(ctx, &ec2.GetConsoleOutputInput{InstanceId: &instance})
	}
	if err != nil {
		return "", err
	}
	output, err := base64.StdEncoding.DecodeString(sdk.ToString(found.Output))
	return terminal.Lines(strings.ReplaceAll(string(output), "\r", "")), err
}

// A bootFailure is that of a machine which has failed again and again.
type bootFailure struct {
	instance string
	last     console.Failure
}

func (f bootFailure) Error() string {
	return f.instance + " keeps failing to boot: " + f.last.Cause + quoteConsole(f.instance, f.last.Before)
}

func quoteConsole(instance, output string) string {
	lines := strings.Split(strings.TrimSpace(output), "\n")
	tail := strings.Join(lines[max(0, len(lines)-quotedLines):], "\n  | ")
	return fmt.Sprintf("\n  The end of its console (`planner logs %s` has more):\n  | %s", instance, tail)
}

// A bootWatch follows the consoles of machines that have no Node yet. The zero value has seen nothing.
type bootWatch struct {
	next  time.Time
	pause time.Duration
	// first is the time of the first failure that was seen on each machine. Earlier ones do not count, since this run may be their cure.
	first map[string]time.Time
	// instance and output are of the console that was read last.
	instance, output string
}

// isDue reports whether it is time to read the consoles again.
func (w *bootWatch) isDue() bool {
	if time.Now().Before(w.next) {
		return false
	}
	isFirstCall := w.pause == 0
	w.pause = min(max(2*w.pause, minConsolePause), maxConsolePause)
	w.next = time.Now().Add(w.pause)
	return !isFirstCall
}

// read returns the failures of the machines that have used up the patience. A console that cannot be read only leaves the wait as it was.
func (w *bootWatch) read(ctx context.Context, c *Client, instances []string) (failures []bootFailure) {
	if w.first == nil {
		w.first = map[string]time.Time{}
	}
	for i, instance := range instances {
		if i >= consolesAtOnce && len(failures) < i {
			break
		}
		output, err := c.Console(ctx, instance)
		if err != nil || output == "" {
			continue
		}
		w.instance, w.output = instance, output
		failure, found := console.LastFailure(output)
		if !found {
			continue
		}
		if w.first[instance].IsZero() {
			w.first[instance] = failure.At
			engine.ReportProgress(ctx, instance+" has failed to boot, and tries again: "+failure.Cause)
		}
		if failure.At.Sub(w.first[instance]) >= bootPatience {
			failures = append(failures, bootFailure{instance: instance, last: failure})
		}
	}
	return failures
}

// lastWords returns the end of a console for the error of a wait that has run out, or "" if none was read.
func (w *bootWatch) lastWords() string {
	if w.instance == "" {
		return ""
	}
	return "\n  " + w.instance + " is one of the machines." + quoteConsole(w.instance, w.output)
}

// controlPlaneInstances returns none if they cannot be listed.
func (c *Client) controlPlaneInstances(ctx context.Context) (ids []string) {
	instances, _ := awsapi.Instances(ctx, c.Config, c.Cluster, awsapi.Filter("tag-key", awsapi.MemberTag))
	for _, instance := range instances {
		ids = append(ids, *instance.InstanceId)
	}
	return ids
}
