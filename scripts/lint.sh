#!/usr/bin/env bash
# Lints and type-checks everything, the tests and the other systems' builds included.
set -euo pipefail
# shellcheck source=scripts/lib.sh
source "$(dirname "$0")/lib.sh"
cd "$ROOT"

GOLANGCI_LINT=v2.15.0
linter=$TOOLS/programs/golangci-lint-$GOLANGCI_LINT/golangci-lint
if [[ ! -x $linter ]]; then
  say "building golangci-lint $GOLANGCI_LINT"
  GOBIN=$(dirname "$linter") go install "github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$GOLANGCI_LINT"
fi
need_packages shellcheck

say "go vet"
go vet -tags e2e,cross ./...
say "golangci-lint"
"$linter" run
for module in coredns pause; do (cd "tools/$module" && go vet . && "$linter" run); done
say "shellcheck"
shellcheck --external-sources scripts/*.sh .ci/run
say "go mod tidy"
go mod tidy -diff
