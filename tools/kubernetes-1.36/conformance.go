//go:build tools

// Package conformance keeps in go.mod what Kubernetes's own suite needs, since a test cannot be named as a tool.
package conformance

import _ "k8s.io/kubernetes/test/e2e"
