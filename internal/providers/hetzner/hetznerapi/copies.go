package hetznerapi

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"path"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/planner/planner/internal/node/nodeconfig"
	"github.com/planner/planner/internal/node/schedule"
)

// No worker is trusted, so each answer has a limit in time and in size.
const (
	listingTime = 10 * time.Second
	listingSize = 1 << 16
	copyTime    = 30 * time.Minute
	copySize    = 1<<31 - 1
)

// Copies are the sealed snapshots of etcd that the cluster's servers keep. They implement schedule.Source.
type Copies struct {
	Access *Access
	// Servers lists the cluster's.
	Servers func(context.Context) ([]Server, error)

	mutex sync.Mutex
	// holders has the servers that have each snapshot, by its name.
	holders map[string][]Server
}

// List asks every node, and ignores the files that no control plane has named.
func (c *Copies) List(ctx context.Context) (names []string, _ error) {
	c.holders = map[string][]Server{}
	err := c.onEachNode(ctx, "ls "+nodeconfig.ScheduledFolder+" 2>/dev/null; true", func(s Server, listing string) error {
		keys, err := c.Access.Keys(ctx)
		if err != nil {
			return err
		}
		c.mutex.Lock()
		defer c.mutex.Unlock()
		for file := range strings.FieldsSeq(listing) {
			if name := schedule.NameOf(file); name != "" && file == schedule.Key(keys.Snapshots()).File(name) {
				c.holders[name] = append(c.holders[name], s)
			}
		}
		return nil
	})
	return slices.Collect(maps.Keys(c.holders)), err
}

// Get returns the first copy that is intact.
func (c *Copies) Get(ctx context.Context, name string) ([]byte, error) {
	keys, err := c.Access.Keys(ctx)
	if err != nil {
		return nil, err
	}
	key := schedule.Key(keys.Snapshots())
	errs := []error{fmt.Errorf("no server has a good copy of the snapshot %s; `planner snapshot --list` names the others", name)}
	for _, s := range c.holders[name] {
		data, err := c.ask(ctx, s, "cat "+path.Join(nodeconfig.ScheduledFolder, key.File(name)), copyTime, copySize)
		if err == nil {
			data, err = key.Open(name, data)
		}
		if err == nil {
			return data, nil
		}
		errs = append(errs, fmt.Errorf("%s: %w", s.Name, err))
	}
	return nil, errors.Join(errs...)
}

// Clear implements schedule.Source.
func (c *Copies) Clear(ctx context.Context) error {
	return c.onEachNode(ctx, "rm -f "+nodeconfig.ScheduledFolder+"/*", func(Server, string) error { return nil })
}

// onEachNode runs a command on all of the nodes at once. Its error names those that failed, with the first cause.
func (c *Copies) onEachNode(ctx context.Context, command string, read func(s Server, output string) error) error {
	servers, err := c.Servers(ctx)
	if err != nil {
		return err
	}
	servers = slices.DeleteFunc(servers, func(s Server) bool { return !s.Phase.Member() })
	errs := make([]error, len(servers))
	var logins sync.WaitGroup
	for i, s := range servers {
		logins.Go(func() {
			output, err := c.ask(ctx, s, command, listingTime, listingSize)
			if err == nil {
				err = read(s, string(output))
			}
			errs[i] = err
		})
	}
	logins.Wait()
	var failed []string
	for i, s := range servers {
		if errs[i] != nil {
			failed = append(failed, s.Name)
		}
	}
	if len(failed) == 0 {
		return nil
	}
	return fmt.Errorf("no answer from %s: %w", strings.Join(failed, ", "), cmp.Or(errs...))
}

func (c *Copies) ask(ctx context.Context, s Server, command string, limit time.Duration, size int) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	client, err := c.Access.SSH(ctx, s)
	if err != nil {
		return nil, err
	}
	defer client.Close()
	output := boundedBuffer{size: size, overflow: cancel}
	status, err := client.Run(ctx, command, nil, &output, io.Discard)
	if err == nil && status != 0 {
		err = fmt.Errorf("%s: exit status %d", command, status)
	}
	return output.data.Bytes(), err
}

// A boundedBuffer refuses to grow past a size, and calls overflow then.
type boundedBuffer struct {
	data     bytes.Buffer
	size     int
	overflow func()
}

func (b *boundedBuffer) Write(more []byte) (int, error) {
	if len(more) > b.size-b.data.Len() {
		b.overflow()
		return 0, bytes.ErrTooLarge
	}
	return b.data.Write(more)
}
