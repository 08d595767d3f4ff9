// Package environment holds the variables that one cluster's credentials and secrets come from.
// A process that works on many clusters gives each its own, so that none sees another's.
package environment

import (
	"errors"
	"maps"
	"os"
)

// Variables are those of one cluster. The zero value stands for the process's own.
type Variables struct {
	own map[string]string
}

// Of returns exactly the given variables. The process's own are hidden.
func Of(variables map[string]string) Variables {
	own := map[string]string{}
	maps.Copy(own, variables)
	return Variables{own: own}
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
