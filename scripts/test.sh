#!/usr/bin/env bash
# Runs every test. Those tagged e2e make real namespaces and clusters, so they run as root.
set -euo pipefail
# shellcheck source=scripts/lib.sh
source "$(dirname "$0")/lib.sh"
cd "$ROOT"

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
runner=()
[[ $EUID -eq 0 ]] || runner=(-exec 'sudo --preserve-env=SOAK')
# Machines spend much of a boot waiting, so a few tests share the cores.
go test -tags e2e -p 2 -parallel 3 -count 1 -timeout "${TEST_TIMEOUT:-55m}" ${SOAK:+-v} "${runner[@]}" ./internal/testing/conformance ./internal/testing/e2e
