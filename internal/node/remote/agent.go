package remote

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"strconv"
	"strings"
	"time"

	"github.com/pkg/sftp"

	"github.com/planner/planner/internal/node/nodeconfig"
)

const (
	cloudInitResult = "/run/cloud-init/result.json"
	nodeupEnabled   = "/etc/systemd/system/cloud-init.target.wants/" + nodeconfig.Unit
	exchangeLimit   = 30 * time.Second
)

// An Agent implements rollout.Agent by reading and writing nodeup's files.
type Agent struct {
	*Client
	files *sftp.Client
}

// Agent turns the connection into a channel to nodeup.
func (c *Client) Agent(ctx context.Context) (*Agent, error) {
	defer c.bound(ctx)()
	files, err := sftp.NewClient(c.ssh)
	if err != nil {
		return nil, errors.Join(err, c.Close())
	}
	return &Agent{c, files}, nil
}

// bound drops the connection if an exchange outlasts its limit, as it does when the machine dies.
func (c *Client) bound(ctx context.Context) (done func()) {
	ctx, cancel := context.WithTimeout(ctx, exchangeLimit)
	stop := context.AfterFunc(ctx, func() { _ = c.Close() })
	return func() {
		stop()
		cancel()
	}
}

// Status returns nodeup's report, or cloud-init's if that failed.
func (a *Agent) Status(ctx context.Context) (status nodeconfig.Status, err error) {
	defer a.bound(ctx)()
	var result struct {
		V1 struct{ Errors []string }
	}
	// nodeup starts after cloud-init has written this, so without it there is no status yet.
	if finished, err := readJSON(a.files, cloudInitResult, &result); err != nil || !finished {
		return status, err
	}
	if len(result.V1.Errors) > 0 {
		return nodeconfig.Status{Error: "cloud-init failed: " + strings.Join(result.V1.Errors, "; ")}, nil
	}
	if started, err := readJSON(a.files, nodeconfig.StatusPath, &status); err != nil || started {
		return status, err
	}
	return a.statusBeforeReport(ctx)
}

// statusBeforeReport tells a nodeup that is still starting from one that will never write its status.
func (a *Agent) statusBeforeReport(ctx context.Context) (nodeconfig.Status, error) {
	_, err := a.files.Lstat(nodeupEnabled)
	if errors.Is(err, fs.ErrNotExist) {
		return nodeconfig.Status{Error: "cloud-init finished without installing nodeup"}, nil
	}
	if err != nil {
		return nodeconfig.Status{}, err
	}
	// If nodeup wrote its status just before it failed, the next poll reads that.
	const failedSilently = "systemctl is-failed --quiet " + nodeconfig.Unit + " && test ! -e " + nodeconfig.StatusPath
	exit, err := a.Run(ctx, failedSilently, nil, io.Discard, io.Discard)
	if err != nil || exit != 0 {
		return nodeconfig.Status{}, err
	}
	return nodeconfig.Status{Error: "nodeup ended before it could report"}, nil
}

func readJSON[T any](files *sftp.Client, path string, into *T) (found bool, err error) {
	file, err := files.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	if err != nil {
		return false, err
	}
	defer file.Close()
	return true, json.NewDecoder(io.LimitReader(file, 1<<20)).Decode(into)
}

// SendConfig delivers the node config.
func (a *Agent) SendConfig(ctx context.Context, config []byte) error {
	return a.write(ctx, nodeconfig.ConfigPath, config)
}

// SendCredentials delivers the secrets, to a file in the machine's memory.
func (a *Agent) SendCredentials(ctx context.Context, credentials nodeconfig.Credentials) error {
	data, err := json.Marshal(credentials)
	if err != nil {
		return err
	}
	return a.write(ctx, nodeconfig.CredentialsPath, data)
}

// SendSnapshot delivers a compressed snapshot of etcd. It has no time limit, since a snapshot can be large.
func (a *Agent) SendSnapshot(ctx context.Context, snapshot []byte) error {
	_, err := a.Output(ctx, "umask 077 && gzip -d >"+nodeconfig.SnapshotPath, bytes.NewReader(snapshot))
	return err
}

func (a *Agent) write(ctx context.Context, target string, data []byte) error {
	defer a.bound(ctx)()
	if err := a.files.MkdirAll(path.Dir(target)); err != nil {
		return err
	}
	file, err := a.files.Create(target + ".partial")
	if err != nil {
		return err
	}
	if err := file.Chmod(0o600); err != nil {
		return errors.Join(err, file.Close())
	}
	_, err = file.Write(data)
	if err := errors.Join(err, file.Close()); err != nil {
		return err
	}
	return a.files.PosixRename(file.Name(), target)
}

// lastKubeletError prints the line with which the kubelet last gave up, unless it has been running since.
const lastKubeletError = `[ "$(systemctl show --value --property SubState kubelet)" != running ] || exit 0
journalctl --boot --unit kubelet --output cat --no-pager --lines 200 | grep -F '"command failed"' | tail -n 1`

// KubeletError returns why the kubelet last exited, or "" if it has not.
func (a *Agent) KubeletError(ctx context.Context) (string, error) {
	defer a.bound(ctx)()
	line, err := a.Output(ctx, lastKubeletError, nil)
	_, cause, _ := strings.Cut(strings.TrimSpace(line), `"command failed" err=`)
	if unquoted, quoteErr := strconv.Unquote(cause); quoteErr == nil {
		cause = unquoted
	}
	// Some versions go on to print the whole config.
	cause, _, _ = strings.Cut(cause, ", path: &")
	return cause, err
}

// Rerun starts nodeup again, without its old credentials, whose token may have expired.
func (a *Agent) Rerun(ctx context.Context) error {
	defer a.bound(ctx)()
	var output strings.Builder
	command := fmt.Sprintf("rm -f %s %s && systemctl restart --no-block %s",
		nodeconfig.StatusPath, nodeconfig.CredentialsPath, nodeconfig.Unit)
	status, err := a.Run(ctx, command, nil, io.Discard, &output)
	if err != nil {
		return err
	}
	if status != 0 {
		return fmt.Errorf("restarting nodeup: %s", output.String())
	}
	return nil
}
