package testrig

import (
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

// A Kubectl runs the real kubectl, so that tests see a cluster as its users do.
type Kubectl struct {
	t          testing.TB
	kubeconfig string
	wrapper    []string
}

// NewKubectl returns kubectl for the cluster in a kubeconfig. wrapper, if any, is the command that it is run under.
func NewKubectl(t testing.TB, kubeconfig string, wrapper ...string) Kubectl {
	return Kubectl{t, kubeconfig, wrapper}
}

// Try returns what a command printed, and its error.
func (k Kubectl) Try(args ...string) (string, error) {
	args = slices.Concat(k.wrapper, []string{Tool(k.t, ".tools/bin/kubectl")}, args)
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Dir = filepath.Dir(k.kubeconfig)
	cmd.Env = []string{"KUBECONFIG=" + k.kubeconfig, "HOME=" + cmd.Dir}
	output, err := cmd.CombinedOutput()
	return strings.TrimSpace(string(output)), err
}

// Run returns what a command printed, and fails the test if it fails.
func (k Kubectl) Run(args ...string) string {
	k.t.Helper()
	output, err := k.Try(args...)
	if err != nil {
		k.t.Fatalf("kubectl %s: %v\n%s", strings.Join(args, " "), err, output)
	}
	return output
}

// Eventually repeats a command until it prints want, as a result or as an error.
func (k Kubectl) Eventually(limit time.Duration, want string, args ...string) {
	k.t.Helper()
	for deadline := time.Now().Add(limit); ; time.Sleep(500 * time.Millisecond) {
		output, _ := k.Try(args...)
		if strings.Contains(output, want) {
			return
		}
		if time.Now().After(deadline) {
			k.t.Fatalf("kubectl %s has not printed %q after %s:\n%s", strings.Join(args, " "), want, limit, output)
		}
	}
}
