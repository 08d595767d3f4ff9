//go:build cross

package main

import (
	"os"
	"testing"

	"golang.org/x/tools/go/packages"
)

// TestOtherSystems type-checks the program from source, in a tenth of the time that compiling its libraries again would take.
func TestOtherSystems(t *testing.T) {
	for _, system := range [][]string{{"GOOS=darwin", "GOARCH=arm64"}, {"GOOS=windows", "GOARCH=amd64"}} {
		loaded, err := packages.Load(&packages.Config{Mode: packages.LoadAllSyntax, Env: append(os.Environ(), system...)}, ".")
		if err != nil || len(loaded) == 0 || packages.PrintErrors(loaded) > 0 {
			t.Errorf("it does not compile with %s: %v", system, err)
		}
	}
}
