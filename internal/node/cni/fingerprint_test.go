//go:build unix

package cni_test

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/planner/planner/internal/node/cni"
	"github.com/planner/planner/internal/testing/testrig"
)

func plugin(about string) string {
	return `#!/bin/sh
[ "$CNI_COMMAND" = VERSION ] && exec echo '{"cniVersion": "1.0.0", "supportedVersions": ["0.4.0", "1.0.0"]}'
printf '` + about + `' >&2
`
}

func modes(found cni.Fingerprint) (modes []string) {
	for _, network := range found.Networks {
		modes = append(modes, network.Mode+" "+filepath.Base(network.File)+" "+strings.Join(network.Plugins, ","))
	}
	return modes
}

func TestEveryFileIsListedOrExplained(t *testing.T) {
	dir := testrig.WriteFiles(t, t.TempDir(), map[string]string{
		"10-first.conf":     `{"cniVersion": "1.0.0", "name": "one", "type": "loopback"}`,
		"9-second.conflist": `{"name": "one", "plugins": [{"type": "bridge"}]}`,
		"a.json":            `{"name": "two", "type": "ptp", "ipam": {"type": "host-local"}}`,
		"b.conflist":        `{"name": "three"}`,
		"three/extra.conf":  `{"type": "portmap"}`,
		"ignored.CONF":      `not read`,
		"list.conf":         `{"name": "x", "plugins": [{"type": "bridge"}]}`,
		"single.conflist":   `{"name": "x", "type": "bridge"}`,
		"syntax.json":       "{\n\"name\": \"x\",\n}",
		"type.conf":         `{"name": "x", "type": "../sh"}`,
		"up.conflist":       `{"name": "../x"}`,
		"void.conf":         "",
	})
	testrig.Must(t, syscall.Mkfifo(filepath.Join(dir, "wait.conf"), 0o600))
	found := cni.Take(t.Context(), dir, nil, time.Minute)
	testrig.Equal(t, "the networks", modes(found), []string{
		"cni/one 10-first.conf loopback",
		"cni/two a.json ptp,host-local",
		"cni/three b.conflist portmap",
	})
	testrig.Contains(t, strings.Join(found.Warnings, "\n"),
		"9-second.conflist is ignored", "cni/two cannot start a pod: the plugin ptp is missing")
	want := []string{
		"a list goes in a .conflist",
		"a single plugin goes in a .conf",
		"syntax.json:3: invalid character",
		"is a path",
		"cannot name a network",
		"void.conf:1:",
		"not a plain file",
	}
	testrig.Equal(t, "how many errors", len(found.Errors), len(want))
	for i := range want {
		testrig.Contains(t, found.Errors[i], dir, want[i])
	}
}

func TestAMissingFolderIsNotDetected(t *testing.T) {
	missing := filepath.Join(t.TempDir(), "missing")
	found := cni.Take(t.Context(), missing, []string{missing}, time.Minute)
	testrig.Equal(t, "detected", found.Detected, false)
	testrig.Equal(t, "the errors and warnings", []int{len(found.Errors), len(found.Warnings)}, []int{0, 1})
}

func TestAReleaseIsNeverAProtocolVersion(t *testing.T) {
	dir := testrig.WriteFiles(t, t.TempDir(), map[string]string{
		"first/bridge":  plugin(`CNI bridge plugin v1.8.0\nCNI protocol versions supported: 0.4.0, 1.0.0\n`),
		"first/flannel": plugin(`CNI Plugin flannel version v1.7.1-flannel1 (linux/amd64) built on 2025-01-02\n`),
		"first/vague":   plugin(`CNI vague plugin version unknown\nCNI protocol versions supported: 0.4.0, 1.0.0\n`),
		"second/bridge": plugin(`CNI bridge plugin v0.9.1\n`),
		"second/calico": plugin(`Calico CNI plugin 3.31.3\n`) + "exit 1\n",
	})
	testrig.Must(t, os.WriteFile(dir+"/first/LICENSE", nil, 0o644))
	found := cni.Take(t.Context(), dir, []string{dir + "/first", dir + "/second"}, time.Minute)
	versions := map[string]string{}
	for _, p := range found.Plugins {
		versions[strings.TrimPrefix(p.Attribute, "plugins.cni.version.")] = p.Version
		testrig.Equal(t, "the protocols", p.Protocols, []string{"0.4.0", "1.0.0"})
	}
	want := map[string]string{"bridge": "v1.8.0", "flannel": "v1.7.1-flannel1", "vague": "", "calico": "3.31.3"}
	testrig.Equal(t, "the versions", versions, want)
	testrig.Equal(t, "the warnings", found.Warnings, []string{dir + "/second/bridge is hidden by " + dir + "/first/bridge"})
	testrig.Fails(t, found.Check([]string{"bridge"}, "1.1.0"), "does not speak CNI 1.1.0")
}

func TestAPluginThatHangsTimesOut(t *testing.T) {
	dir := testrig.WriteFiles(t, t.TempDir(), map[string]string{"stuck": "#!/bin/sh\nsleep 3600 &\nyes\n"})
	found := cni.Take(t.Context(), dir, []string{dir}, 50*time.Millisecond)
	testrig.Equal(t, "the warnings", found.Warnings, []string{dir + "/stuck: it timed out after 50ms, and was stopped"})
	testrig.Fails(t, found.Check([]string{"stuck"}, ""), "does not answer")
}

func TestTheCorpus(t *testing.T) {
	valid := cni.Take(t.Context(), testrig.Corpus(t, "cni/valid"), nil, time.Minute)
	testrig.Equal(t, "the valid networks, and the errors", []int{len(valid.Networks), len(valid.Errors)}, []int{4, 0})

	// libcni leaves a plugin's own settings, such as a gateway, to the plugin.
	invalid := cni.Take(t.Context(), testrig.Corpus(t, "cni/invalid"), nil, time.Minute)
	testrig.Contains(t, strings.Join(modes(invalid), "\n"), " invalid_gateway.conflist ", " samename1.conflist ")
	testrig.Contains(t, strings.Join(invalid.Warnings, "\n"), "samename2.conflist is ignored")
	testrig.Contains(t, strings.Join(invalid.Errors, "\n"),
		"broken.conflist:", `invalidname.conflist: "bridge@123" cannot name`,
		"noname.conflist: the network has no name", "no plugins in list")
	testrig.Equal(t, "the networks, and the errors", []int{len(invalid.Networks), len(invalid.Errors)}, []int{2, 4})
}

func FuzzNetworkFile(f *testing.F) {
	f.Add(`{"name": "two", "type": "ptp", "ipam": {"type": "host-local"}}`, false)
	f.Add(`{"cniVersion": "1.0.0", "name": "one", "plugins": [{"type": "bridge"}]}`, true)
	f.Fuzz(func(t *testing.T, contents string, isList bool) {
		name := "a.conf"
		if isList {
			name = "a.conflist"
		}
		found := cni.Take(t.Context(), testrig.WriteFiles(t, t.TempDir(), map[string]string{name: contents}), nil, time.Second)
		if len(found.Networks) == 0 {
			testrig.Contains(t, strings.Join(found.Errors, "\n"), name)
		}
	})
}

func TestAMissingFolderAmongSeveralIsNamed(t *testing.T) {
	missing := filepath.Join(t.TempDir(), "missing")
	present := testrig.WriteFiles(t, t.TempDir(), map[string]string{"bridge": "#!/bin/sh\n"})
	found := cni.Take(t.Context(), t.TempDir(), []string{missing, present}, 10*time.Second)
	testrig.Equal(t, "the plugins", len(found.Plugins), 1)
	warnings := strings.Join(found.Warnings, "\n")
	testrig.Contains(t, warnings, "the plugin folder "+missing+" was not read: no such file or directory")
	testrig.Lacks(t, warnings, "no plugins")
}
