//go:build e2e && linux

package e2e

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/planner/planner/internal/testing/testrig"
)

// A reader follows a page on a host with no route out, with a planner that is installed outside the checkout.
type reader struct {
	*cluster
	program string
}

// sudo stands for one that is not needed, and for the answer to planner's question.
const sudo = `sudo() { case "$*" in "planner apply" | "planner destroy") "$@" --yes ;; *) "$@" ;; esac; }` + "\n"

func newReader(t *testing.T, program, name string) reader {
	testrig.NeedRoot(t)
	r := reader{&cluster{t: t, name: name, dir: t.TempDir()}, program}
	r.wrapper, _ = outsideWorld(t, 0)
	before := testrig.Remains(t, name) // the manual chooses the name, and so may have an earlier run
	t.Cleanup(func() {
		r.shell("sudo planner destroy")
		testrig.Equal(t, "what destroy left", testrig.Remains(t, name), before)
	})
	return r
}

func (r reader) shell(script string) string {
	r.t.Helper()
	cmd := exec.Command(r.wrapper[0], slices.Concat(r.wrapper[1:], []string{"bash", "-ec", sudo + script})...)
	cmd.Dir, cmd.Env = r.dir, []string{
		"PATH=" + strings.Join([]string{filepath.Dir(r.program), testrig.Tool(r.t, ".tools/bin"), os.Getenv("PATH")}, ":"),
		"HOME=" + r.dir, "PLANNER_LOCAL_DIR=" + r.path("local"), "PLANNER_ASSETS=" + testrig.Tool(r.t, ".tools/assets"),
	}
	output, err := cmd.CombinedOutput()
	if err != nil {
		r.t.Fatalf("%s%v\n%s", script, err, output)
	}
	return string(output)
}

var (
	codeBlock = regexp.MustCompile("(?ms)^```(\\w*) ?(\\S*)\n(.*?)^```$")
	// building are the commands that TestInstallation, and CI itself, stand for.
	building = regexp.MustCompile(`(?m)^(make|tar|sha256sum|CGO_ENABLED=0 go install) `)
)

// follow runs a page's sh blocks, and writes each block that names a file. A text block must be in what the last commands printed.
func (r reader) follow(page string) (printed string) {
	var last string
	for _, block := range codeBlock.FindAllStringSubmatch(readFile(r.t, testrig.Root(page)), -1) {
		language, file, text := block[1], block[2], block[3]
		switch {
		case file != "":
			r.write(file, text)
		case language == "sh" && !building.MatchString(text):
			last = r.shell(text)
			printed += last
		case language == "text" && last != "": // the README opens with one from the tutorial
			expectExcerpt(r.t, last, text)
		}
	}
	return printed
}

func expectExcerpt(t *testing.T, printed, excerpt string) {
	t.Helper()
	testrig.Contains(t, printed, strings.Split(excerpt, "...\n")...)
}

func TestTheTutorial(t *testing.T) {
	t.Parallel()
	printed := newReader(t, testrig.Tool(t, "bin/planner"), "tutorial").follow("docs/tutorial.md")
	expectExcerpt(t, printed, codeBlock.FindStringSubmatch(readFile(t, testrig.Root("README.md")))[3])
}

func TestInstallation(t *testing.T) {
	testrig.Soak(t)
	run := func(t *testing.T, dir, script string, environment ...string) {
		cmd := exec.Command("bash", "-ec", script)
		cmd.Dir, cmd.Env = dir, append(os.Environ(), environment...)
		if output, err := cmd.CombinedOutput(); err != nil {
			t.Fatalf("%s: %v\n%s", script, err, output)
		}
	}
	bringUp := func(t *testing.T, program string) {
		r := newReader(t, program, "demo")
		r.write("cluster.yaml", readFile(t, testrig.Root("examples", "local.yaml")))
		testrig.Lacks(t, r.shell("planner version"), "devel")
		r.shell(`sudo planner apply
			planner kubeconfig --out kubeconfig
			kubectl --kubeconfig kubeconfig wait --for condition=Ready node/control-1 node/workers-1 node/workers-2`)
	}

	t.Run("from an archive", func(t *testing.T) {
		dir := t.TempDir()
		run(t, testrig.Root(), "make dist", "DIST="+dir, "PLATFORMS=linux/"+runtime.GOARCH)
		run(t, dir, `sha256sum --check SHA256SUMS
			tar -xzf planner_*.tar.gz --strip-components=1
			ls planner-linux-amd64 planner-linux-arm64`)
		t.Run("the demo", func(t *testing.T) { bringUp(t, filepath.Join(dir, "planner")) })
		t.Run("the README", func(t *testing.T) {
			testrig.Contains(t, newReader(t, filepath.Join(dir, "planner"), "dev").follow("README.md"), "The cluster dev is ready")
		})
	})
	t.Run("by go install", func(t *testing.T) {
		const module = "github.com/planner/planner"
		dir := t.TempDir()
		cache, err := exec.Command("go", "env", "GOMODCACHE").Output()
		testrig.Must(t, err)
		const script = `git clone -q --bare %q planner.git
			CGO_ENABLED=0 go install -trimpath %s/cmd/planner@$(git -C planner.git rev-parse HEAD)`
		run(t, dir, fmt.Sprintf(script, testrig.Root(), module),
			"GOBIN="+dir, "GOPRIVATE="+module, "GOSUMDB=off", "GOPROXY=file://"+string(bytes.TrimSpace(cache))+"/cache/download",
			"GIT_ALLOW_PROTOCOL=file", "GIT_CONFIG_COUNT=1",
			"GIT_CONFIG_KEY_0=url.file://"+dir+"/planner.git.insteadOf", "GIT_CONFIG_VALUE_0=https://"+module)
		bringUp(t, filepath.Join(dir, "planner"))
	})
}
