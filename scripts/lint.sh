#!/usr/bin/env bash
# Lints and type-checks everything, the tests and the other systems' builds included.
set -euo pipefail
# shellcheck source=scripts/lib.sh
source "$(dirname "$0")/lib.sh"
cd "$ROOT"

GOLANGCI_LINT=2.12.2
prefix=$TOOLS/programs/golangci-lint-$GOLANGCI_LINT
linter=$prefix/bin/golangci-lint
if [[ ! -x $linter ]]; then
  say "installing golangci-lint $GOLANGCI_LINT"
  rm -rf "$prefix"
  if command -v micromamba >/dev/null; then
    micromamba create -y -q --no-deps --override-channels -c conda-forge -p "$prefix" "golangci-lint=$GOLANGCI_LINT" >&2
  else
    GOBIN=$prefix/bin go install "github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v$GOLANGCI_LINT"
  fi
fi
need_packages shellcheck
# Cached findings keep the paths of the checkout that made them, which the exclusions of another would not match.
export GOLANGCI_LINT_CACHE=$TOOLS/lint-cache

say "go vet"
go vet -tags e2e,cross,upstream ./...
say "golangci-lint"
"$linter" run
for module in ca-certificates coredns pause; do (cd "tools/$module" && go vet . && "$linter" run); done
say "shellcheck"
shellcheck --external-sources scripts/*.sh .ci/run
say "generated files"
generated=$(mktemp -d)
trap 'rm -rf "$generated"' EXIT
make -s generate CRDS="$generated/crds" DEEP_COPIES="$generated"
if ! diff -ru charts/planner/crds "$generated/crds" || ! diff -u internal/controller/api/v1/zz_generated.deepcopy.go "$generated"; then
  say "the controller's definition or deep copies are stale; run make generate"
  exit 1
fi
say "go mod tidy"
go mod tidy -diff
