// Package environment holds the variables that one cluster's credentials and secrets come from.
// A process that works on many clusters gives each its own, so that none sees another's.
package environment

import (
	"errors"
	"maps"
	"os"
	"strings"
	"unicode/utf8"
)

// Kubeconfig is the confined variable that holds the content of an existing cluster's kubeconfig.
const Kubeconfig = "kubeconfig"

// Variables are those of one cluster. The zero value stands for the process's own.
type Variables struct {
	own map[string]string
	// confinement is set for a cluster whose spec and variables come from someone whom the process does not trust.
	confinement *Confinement
	specLogins
}

// A Confinement is what the process grants to a cluster that it does not trust.
type Confinement struct {
	// Network is required.
	Network *Network
	// Role, if set, is the cluster's identity on AWS, which the process has assumed for it. RoleARN names it.
	Role    Identity
	RoleARN string
}

// Of returns exactly the given variables. The process's own are hidden.
func Of(variables map[string]string) Variables {
	own := map[string]string{}
	maps.Copy(own, variables)
	return Variables{own: own}
}

// Confined is like Of, for a cluster that must not reach the process's files or identity, whatever its spec and variables say.
func Confined(variables map[string]string, confinement Confinement) Variables {
	v := Of(variables)
	v.confinement = &confinement
	return v
}

// IsConfined reports whether the variables come from Confined.
func (v Variables) IsConfined() bool { return v.confinement != nil }

// TrimLine drops the line break that an editor or echo puts after a secret of a single line.
func TrimLine(value string) string {
	line := strings.TrimSuffix(strings.TrimSuffix(value, "\n"), "\r")
	if strings.Contains(line, "\n") || !utf8.ValidString(line) {
		return value
	}
	return line
}

// IsProcess reports whether the variables are the process's own.
func (v Variables) IsProcess() bool { return v.own == nil }

// Get returns a variable's value, or "" if it is not set.
func (v Variables) Get(name string) string {
	if v.IsProcess() {
		return os.Getenv(name)
	}
	return v.own[name]
}

// Home returns the user's home folder.
func (v Variables) Home() (string, error) {
	if v.IsProcess() {
		return os.UserHomeDir()
	}
	if home := v.Get("HOME"); home != "" {
		return home, nil
	}
	return "", errors.New("this cluster's variables have no HOME")
}
