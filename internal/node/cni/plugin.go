package cni

import (
	"bytes"
	"cmp"
	"context"
	"debug/buildinfo"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/containernetworking/cni/pkg/invoke"
	"github.com/containernetworking/cni/pkg/version"
	"golang.org/x/sync/errgroup"
)

const (
	pluginsAtATime = 8
	maxOutput      = 64 << 10
)

// A Plugin is a program in the plugin path.
type Plugin struct {
	Name string `json:"name"`
	// Attribute is plugins.cni.version.NAME.
	Attribute string `json:"attribute"`
	Path      string `json:"path"`
	// Version is its release. It is empty for a build that does not say.
	Version string `json:"version,omitempty"`
	// Protocols are the versions of the CNI specification that it speaks.
	Protocols []string `json:"protocols"`
}

// findPlugins takes, for each name, the plugin in the first folder that has one. A runtime would run that one.
func (f *Fingerprint) findPlugins(dirs []string) {
	for _, dir := range dirs {
		entries, err := os.ReadDir(dir)
		if err != nil {
			f.warnf("the plugin folder %s was not read: %v", dir, cmp.Or(errors.Unwrap(err), err))
		}
		for _, entry := range entries {
			path := filepath.Join(dir, entry.Name())
			if isProgram(path) {
				f.addPlugin(path)
			}
		}
	}
	slices.SortFunc(f.Plugins, func(a, b Plugin) int { return strings.Compare(a.Name, b.Name) })
}

func isProgram(path string) bool {
	info, err := os.Stat(path)
	if err != nil || !info.Mode().IsRegular() {
		return false
	}
	return info.Mode()&0o111 != 0 || filepath.Ext(path) == ".exe"
}

func (f *Fingerprint) addPlugin(path string) {
	name := strings.TrimSuffix(filepath.Base(path), ".exe")
	i := slices.IndexFunc(f.Plugins, func(p Plugin) bool { return p.Name == name })
	if i < 0 {
		f.Plugins = append(f.Plugins, Plugin{Name: name, Attribute: "plugins.cni.version." + name, Path: path, Protocols: []string{}})
		return
	}
	if f.Plugins[i].Path != path {
		f.warnf("%s is hidden by %s", path, f.Plugins[i].Path)
	}
}

// probePlugins asks each plugin for its versions.
func (f *Fingerprint) probePlugins(ctx context.Context, limit time.Duration) {
	errs := make([]error, len(f.Plugins))
	var workers errgroup.Group
	workers.SetLimit(pluginsAtATime)
	for i := range f.Plugins {
		workers.Go(func() error {
			errs[i] = f.Plugins[i].probe(ctx, limit)
			return nil
		})
	}
	_ = workers.Wait() // the errors are in errs
	for i, err := range errs {
		if err != nil {
			f.warnf("%s: %v", f.Plugins[i].Path, err)
		}
	}
}

func (p *Plugin) probe(ctx context.Context, limit time.Duration) error {
	ctx, cancel := context.WithTimeoutCause(ctx, limit, fmt.Errorf("it timed out after %s, and was stopped", limit))
	defer cancel()
	// With no command a plugin introduces itself. Some do so only as they fail.
	var about cappedBuffer
	err := run(ctx, p.Path, []string{}, nil, &about, &about)
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if err != nil && !errors.As(err, new(*exec.ExitError)) {
		return err
	}
	p.Version = cmp.Or(releaseIn(about.String()), builtRelease(p.Path))
	info, err := invoke.GetVersionInfo(ctx, p.Path, &boundedExec{})
	if err != nil {
		return cmp.Or(context.Cause(ctx), fmt.Errorf("it does not answer the VERSION command: %w", err))
	}
	p.Protocols = info.SupportedVersions()
	return nil
}

var (
	releasePattern  = regexp.MustCompile(`(?:^|[\s(=:"])(v?\d+\.\d+\.\d+(?:[-+~][0-9A-Za-z.+~-]*[0-9A-Za-z])?)(?:$|[\s),"])`)
	protocolPattern = regexp.MustCompile(`(?i)protocol|supported ?versions|cniVersion`)
)

// releaseIn finds the release in what a plugin prints. It skips the protocol's versions, which follow the release and look just like it.
// builtRelease reads the release from a Go program's build information, for a plugin that does not print it.
func releaseIn(about string) string {
	for line := range strings.Lines(about) {
		if at := protocolPattern.FindStringIndex(line); at != nil {
			line = line[:at[0]]
		}
		if match := releasePattern.FindStringSubmatch(line); match != nil {
			return match[1]
		}
	}
	return ""
}

// builtRelease is for a Go program that was built from a release, and not told so.
func builtRelease(path string) string {
	if info, err := buildinfo.ReadFile(path); err == nil && !strings.HasPrefix(info.Main.Version, "v0.0.0-") {
		return releaseIn(info.Main.Version)
	}
	return ""
}

// boundedExec differs from libcni's own in that a plugin's children cannot hold it up.
type boundedExec struct{ version.PluginDecoder }

func (*boundedExec) FindInPath(plugin string, paths []string) (string, error) {
	return invoke.FindInPath(plugin, paths)
}

func (*boundedExec) ExecPlugin(ctx context.Context, path string, stdin []byte, environment []string) ([]byte, error) {
	var stdout cappedBuffer
	err := run(ctx, path, environment, stdin, &stdout, io.Discard)
	return []byte(stdout.String()), err
}

func run(ctx context.Context, path string, environment []string, stdin []byte, stdout, stderr io.Writer) error {
	absolute, err := filepath.Abs(path) // or a bare name would be looked up in PATH
	if err != nil {
		return err
	}
	cmd := exec.CommandContext(ctx, absolute)
	cmd.Env = slices.Concat(environment, []string{"PATH=" + os.Getenv("PATH")})
	cmd.Stdin = bytes.NewReader(stdin)
	cmd.Stdout, cmd.Stderr = stdout, stderr
	cmd.WaitDelay = time.Second
	stopWithChildren(cmd)
	return cmd.Run()
}

// A cappedBuffer drops what a plugin prints past the limit.
type cappedBuffer struct{ text strings.Builder }

func (b *cappedBuffer) Write(data []byte) (int, error) {
	b.text.Write(data[:min(len(data), maxOutput-b.text.Len())])
	return len(data), nil
}

func (b *cappedBuffer) String() string { return b.text.String() }
