package models

import (
	"fmt"
	"unicode/utf8"

	"github.com/spf13/afero"

	"github.com/planner/planner/internal/state/environment"
)

// A Secret says where to read a value that must not be in the spec.
type Secret struct {
	FromEnv  string `json:"fromEnv" oneOf:"source" doc:"The name of the environment variable that holds the secret."`
	FromFile string `json:"fromFile" path:"true" oneOf:"source" doc:"The path of the file that holds the secret. If the file has a single line, its final line break is dropped."`
	// Literal is always refused. It is taken so that no error has to quote it.
	Literal string `json:"value" oneOf:"source" doc:"-"`
}

// Shorthand catches a secret that is written in place.
func (Secret) Shorthand() string { return "value" }

// CheckSecret checks that a secret names exactly one place to read it from.
func (v Validator) CheckSecret(path string, secret Secret) {
	if secret.Literal != "" || (secret.FromEnv == "") == (secret.FromFile == "") {
		v.Errorf(path, "a secret is either {fromEnv: NAME} or {fromFile: PATH}")
	}
}

// ReadSecret returns the secret at a path of the spec. A file of a single line is read without its line break.
func (c *Cluster) ReadSecret(fsys afero.Fs, path string, secret Secret) (string, error) {
	value, err := c.readSecret(fsys, secret, c.Path(secret.FromFile), false)
	return value, c.ErrorAt(path, err)
}

// readSecret takes as location where the secret's file is, if it has one.
func (c *Cluster) readSecret(fsys afero.Fs, secret Secret, location string, mayBeBinary bool) (string, error) {
	value := c.Environment.Get(secret.FromEnv)
	from := "the variable " + secret.FromEnv
	if secret.FromFile != "" {
		data, err := afero.ReadFile(fsys, location)
		if err != nil {
			return "", err
		}
		value = environment.TrimLine(string(data))
		from = "the file " + secret.FromFile
	}
	if value == "" {
		return "", fmt.Errorf("%s is empty or not set", from)
	}
	if !utf8.ValidString(value) && !mayBeBinary {
		return "", fmt.Errorf("%s is not UTF-8 text; encode it, for example as base64", from)
	}
	return value, nil
}
