package userdata_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/planner/planner/internal/node/userdata"
	"github.com/planner/planner/internal/testing/testrig"
)

// headerless returns the parts' contents, once it has checked that they are ASCII and that their document encodes none.
func headerless(t *testing.T, parts ...userdata.Part) []string {
	plain, err := userdata.WithoutHeaders(parts)
	testrig.Must(t, err)
	again, err := userdata.WithoutHeaders(plain)
	testrig.Must(t, err)
	testrig.Equal(t, "a second pass", again, plain)
	document, err := userdata.Render(plain)
	testrig.Must(t, err)
	testrig.Lacks(t, document, "Content-Transfer-Encoding")
	testrig.Equal(t, "whether it is ASCII", strings.ContainsFunc(document, func(r rune) bool { return r > '~' }), false)
	return parse(t, document)
}

func TestAScriptRunsWithoutItsHeaders(t *testing.T) {
	const plain = "#!/bin/sh\necho plain\n"
	contents := headerless(t,
		userdata.Part{Name: "a", Type: userdata.Boothook, Content: "#cloud-boothook\n#!/bin/sh\nprintf 'Zürich 世\r'; exit 3\n"},
		userdata.Part{Name: "b", Type: userdata.Shell, Content: plain})
	testrig.Equal(t, "the plain script", contents[1], plain)

	file := filepath.Join(t.TempDir(), "part-001")
	testrig.Must(t, os.WriteFile(file, []byte(contents[0]), 0o600))
	output, err := exec.Command("sh", file).Output()
	testrig.Fails(t, err, "exit status 3")
	testrig.Equal(t, "the output", string(output), "Zürich 世\r")
	left, err := filepath.Glob(file + "*")
	testrig.Must(t, err)
	testrig.Equal(t, "the files", left, []string{file})
}

func TestCloudConfigsMergeWithoutTheirHeaders(t *testing.T) {
	long := strings.Repeat("x", 1200)
	contents := headerless(t,
		userdata.Part{Name: "a", Type: userdata.CloudConfig,
			Content: "# größer\nwrite_files:\n- permissions: 0644\n  append: yes\n  content: |\n    Zürich 😀\n    " + long + "\n"},
		userdata.Part{Name: "b", Type: userdata.CloudConfig, Content: "{runcmd: [ls]}"})
	var settings struct {
		Files    []struct{ Content string } `yaml:"write_files"`
		MergeHow string                     `yaml:"merge_how"`
	}
	testrig.Must(t, yaml.Unmarshal([]byte(contents[0]), &settings))
	testrig.Equal(t, "the file", settings.Files[0].Content, "Zürich 😀\n"+long+"\n")
	testrig.Contains(t, settings.MergeHow, "list(append)")
	// cloud-init reads YAML 1.1, in which quotes would change these.
	testrig.Contains(t, contents[0], "permissions: 0644\n", "append: yes\n")
	testrig.Contains(t, contents[1], "merge_how", "runcmd: [ls]")
}
