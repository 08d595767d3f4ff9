#!/usr/bin/env bash
# Runs each fuzz target for FUZZ_TIME. An input that fails is left in its package's testdata/fuzz.
set -euo pipefail
# shellcheck source=scripts/lib.sh
source "$(dirname "$0")/lib.sh"
cd "$ROOT"

module=$(go list -m)
for package in $(grep -rl --include='*_test.go' '^func Fuzz' engine internal models targets tasks | xargs -n1 dirname | sort -u); do
  # `go test -fuzz` would instrument the libraries too, whose counters slow the search down and lead it astray.
  go test -c -gcflags="$module/...=-d=libfuzzer" -o "$TOOLS/fuzz.test" "./$package"
  for target in $(cd "$package" && "$TOOLS/fuzz.test" -test.list '^Fuzz'); do
    say "$package: $target"
    (cd "$package" && "$TOOLS/fuzz.test" -test.run '^$' -test.fuzz "^$target\$" -test.fuzztime "${FUZZ_TIME:-2m}" -test.fuzzminimizetime 100x -test.fuzzcachedir "$TOOLS/fuzz")
  done
done
