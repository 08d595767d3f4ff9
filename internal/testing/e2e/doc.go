// Package e2e runs the real binary against real clusters. Its tests have the build tag e2e, and `make test` runs them.
package e2e
