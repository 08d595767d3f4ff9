package loss_test

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// TestNoKindDecidesForItself keeps the rule in this package. A kind may pass losses on, but not make one, or be destructive without one.
func TestNoKindDecidesForItself(t *testing.T) {
	ownVerdict := regexp.MustCompile(`\.Destructive\b.* = |Verdict\{.*Destructive: true|engine\.Loss\{(\{|Subject)`)
	checked := 0
	check := func(path string, _ fs.DirEntry, err error) error {
		if err != nil || filepath.Ext(path) != ".go" || strings.HasSuffix(path, "_test.go") || filepath.Base(filepath.Dir(path)) == "loss" {
			return err
		}
		checked++
		source, err := os.ReadFile(path)
		if found := ownVerdict.Find(source); found != nil {
			t.Errorf("%s has %q; add a function to the package loss", path, found)
		}
		return err
	}
	for _, folder := range []string{"internal", "models", "tasks"} {
		checked = 0
		if err := filepath.WalkDir(filepath.Join("..", "..", "..", folder), check); err != nil || checked == 0 {
			t.Fatalf("%d files of %s were checked: %v", checked, folder, err)
		}
	}
}
