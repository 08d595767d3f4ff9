#!/usr/bin/env bash
# Runs every test. Those tagged e2e make real namespaces and clusters, so they run as root.
set -euo pipefail
# shellcheck source=scripts/lib.sh
source "$(dirname "$0")/lib.sh"
cd "$ROOT"

need_packages gcc libc6-dev # for the race detector
scripts/test-tools.sh

# `make lint` vets more, and the subset that `go test` runs would analyse every library again.
export GOFLAGS="${GOFLAGS:-} -vet=off"

say "the quick tests"
go test -parallel 8 ./... # the slowest of them mostly wait

# The rest would mean compiling the clouds' libraries a second time, so it is left to a soak.
say "the engine, its targets and the lease under the race detector"
CGO_ENABLED=1 go test -race ./engine ./targets/... ./internal/state/lease

say "the type check for other systems"
go test -tags cross -count 1 ./cmd/planner

say "the tests against real machines"
unset PLANNER_TEST_CHARTS # only `make test-charts` uses the real charts
e2e_test ${SOAK:+-v} ./internal/testing/conformance ./internal/testing/e2e
