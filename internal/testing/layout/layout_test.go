// Package layout_test holds the rules of the project's layout that the linter's import rules cannot express.
package layout_test

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
)

var project = os.DirFS("../../..")

var (
	providerNames = []string{"aws", "eks", "hetzner", "local", "existing"}
	// cloudWords give a provider away wherever they stand in a name. "local" and "existing" are ordinary words too.
	cloudWords = []string{"aws", "ec2", "eks", "hetzner", "hcloud"}
	// ownWords in a path make a file a provider's own, the reader of a tool that knows providers, or a list of them.
	ownWords = slices.Concat(providerNames, []string{"kops", "eksctl", "providers"})
	// word matches each word of a name such as AWSSettings or ec2Tags.
	word = regexp.MustCompile(`AWS|EKS|EC2|[A-Z]?[a-z0-9]+|[A-Z]`)
)

func hasWord(name string, among []string) bool {
	return slices.ContainsFunc(word.FindAllString(name, -1), func(w string) bool { return slices.Contains(among, strings.ToLower(w)) })
}

func isNeutral(path string) bool {
	isSource := strings.HasSuffix(path, ".go") && !strings.HasSuffix(path, "_test.go")
	return isSource && !strings.HasPrefix(path, "internal/testing/") && !hasWord(path, ownWords)
}

// namesProvider returns the text by which a node of the syntax does so, or "". Comments and sentences may give examples.
func namesProvider(node ast.Node) string {
	switch node := node.(type) {
	case *ast.Ident:
		if hasWord(node.Name, cloudWords) {
			return node.Name
		}
	case *ast.SelectorExpr:
		holder, isField := node.X.(*ast.SelectorExpr)
		if isField && holder.Sel.Name == "Provider" && hasWord(node.Sel.Name, providerNames) {
			return "Provider." + node.Sel.Name
		}
	case *ast.BasicLit:
		if text, _ := strconv.Unquote(node.Value); slices.Contains(providerNames, text) {
			return node.Value
		}
	}
	return ""
}

// isOthersWord reports whether a name is another program's, and only looks like a provider's.
func isOthersWord(path, name string) bool {
	switch {
	case strings.HasPrefix(path, "internal/state/store/"):
		// These are the SDK's names for S3, which holds the store of any provider.
		return name == "aws" || name == "awshttp" || name == "ServerSideEncryptionAwsKms"
	case strings.HasPrefix(path, "internal/node/nodeup/"):
		// This is etcd's word for a cluster that a member joins.
		return name == `"existing"`
	case path == "models/flux.go":
		// This is one of the ways in which Flux logs in to a bucket.
		return name == `"aws"`
	}
	return false
}

func TestNoNeutralFileNamesAProvider(t *testing.T) {
	checked := 0
	check := func(path string, _ fs.DirEntry, err error) error {
		if err != nil || !isNeutral(path) {
			return err
		}
		source, err := fs.ReadFile(project, path)
		if err != nil {
			return err
		}
		positions := token.NewFileSet()
		file, err := parser.ParseFile(positions, path, source, parser.SkipObjectResolution)
		if err != nil {
			return err
		}
		checked++
		for node := range ast.Preorder(file) {
			if name := namesProvider(node); name != "" && !isOthersWord(path, name) {
				t.Errorf("%s: %s names a provider; move this to that provider's own files", positions.Position(node.Pos()), name)
			}
		}
		return nil
	}
	for _, folder := range []string{"cmd", "engine", "internal", "models", "targets", "tasks"} {
		checked = 0
		if err := fs.WalkDir(project, folder, check); err != nil || checked == 0 {
			t.Fatalf("%d files of %s were checked: %v", checked, folder, err)
		}
	}
}

func TestTheCheckSeesEachWayToNameAProvider(t *testing.T) {
	for code, want := range map[string]bool{
		`spec.Provider.Local != nil`: true,
		`isEKS()`:                    true,
		`ec2Tags`:                    true,
		`p.AWSSettings`:              true,
		`name == "hetzner"`:          true,
		`addon.IsLocal()`:            false,
		`draws + weeks`:              false,
		`"such as on AWS"`:           false,
	} {
		expression, err := parser.ParseExpr(code)
		if err != nil {
			t.Fatal(err)
		}
		got := slices.ContainsFunc(slices.Collect(ast.Preorder(expression)), func(node ast.Node) bool { return namesProvider(node) != "" })
		if got != want {
			t.Errorf("%s names a provider: got %t, want %t", code, got, want)
		}
	}
}

func TestInternalHasAtMostTenFolders(t *testing.T) {
	entries, err := fs.ReadDir(project, "internal")
	if err != nil || len(entries) > 10 {
		t.Fatalf("internal has %d entries (%v); put a new package in the folder of its job", len(entries), err)
	}
}
