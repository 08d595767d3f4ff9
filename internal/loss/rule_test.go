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
	err := filepath.WalkDir("..", func(path string, _ fs.DirEntry, err error) error {
		if err != nil || filepath.Ext(path) != ".go" || strings.HasSuffix(path, "_test.go") || filepath.Dir(path) == filepath.Join("..", "loss") {
			return err
		}
		checked++
		source, err := os.ReadFile(path)
		if found := ownVerdict.Find(source); found != nil {
			t.Errorf("%s has %q; add a function to the package loss", path, found)
		}
		return err
	})
	if err != nil || checked == 0 {
		t.Fatalf("%d files were checked: %v", checked, err)
	}
}
