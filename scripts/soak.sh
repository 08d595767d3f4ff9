#!/usr/bin/env bash
# Runs what `make test` does, and all that is too slow for it. That takes hours, so it goes on after a part has failed,
# and a second run of the same files repeats only the parts that have not passed. RUN is a pattern that chooses among them.
set -euo pipefail
# shellcheck source=scripts/lib.sh
source "$(dirname "$0")/lib.sh"
cd "$ROOT"

# install_powershell provides .tools/bin/pwsh, which runs the user data of Windows nodes. Debian has no package of it.
install_powershell() {
  local installed prefix=$TOOLS/programs/powershell
  # With the tools' folder on the PATH, the wrapper of an earlier run would be found, and then call itself for ever.
  if installed=$(command -v pwsh) && [[ ! $installed -ef $TOOLS/bin/pwsh ]]; then
    wrap pwsh "$installed"
    return
  fi
  if [[ ! -x $prefix/bin/pwsh ]]; then
    if ! command -v micromamba >/dev/null; then
      say "the soak needs PowerShell: install pwsh, or micromamba to fetch it"
      exit 1
    fi
    rm -rf "$prefix"
    micromamba create -y -q --override-channels -c conda-forge -p "$prefix" powershell=7 >&2
  fi
  wrap pwsh env "DOTNET_ROOT=$prefix/lib/dotnet" "$prefix/bin/pwsh"
}

# files_id prints a hash of the project's files as they are, committed or not. It leaves git's own index alone.
files_id() {
  local -x GIT_INDEX_FILE=$TOOLS/soak/index
  mkdir -p "$TOOLS/soak"
  rm -f "$GIT_INDEX_FILE"
  git add --all
  git write-tree
}

# part NAME COMMAND... runs a command, and keeps its output in a file whose name says how it ended.
part() {
  local name=$1 log=$RESULTS/$1 result=passed start=$SECONDS
  shift
  [[ $name =~ ${RUN:-.} && ! -f $log.passed ]] || return 0
  rm -f "$log.failed"
  "$@" >"$log.running" 2>&1 || result=failed
  mv "$log.running" "$log.$result"
  say "$name $result in $((SECONDS - start)) s"
}

# run_one PACKAGE TEST gives a test a process of its own, so that a panic or a timeout ends no other.
run_one() {
  (cd "internal/testing/$1" && as_root env SOAK=1 "$RESULTS/$1.test" -test.v -test.parallel 3 -test.timeout 4h -test.run "^$2\$")
}

# each_test PACKAGE makes a part of each test. Machines spend much of their time waiting, so JOBS of them run at once.
each_test() {
  local name
  go test -c -tags e2e -o "$RESULTS/$1.test" "./internal/testing/$1"
  for name in $("$RESULTS/$1.test" -test.list '^Test'); do
    while (($(jobs -pr | wc -l) >= ${JOBS:-2})); do sleep 1; done
    part "$1.$name" run_one "$1" "$name" &
  done
  wait
  rm "$RESULTS/$1.test"
}

need_packages git gcc libc6-dev # to build earlier releases, and for the race detector
RESULTS=$TOOLS/soak/$(files_id)
mkdir -p "$RESULTS"
say "the logs are in $RESULTS"

install_powershell
scripts/test-tools.sh
# The other versions that the upgrades go through. The last two are compiled.
for version in 1.33.4 1.35.4 1.36.3; do KUBERNETES=$version scripts/assets.sh; done
say "building the cloud controller for AWS"
go build -C tools/cloud-controller-aws -ldflags='-s -w' -o "$TOOLS/bin/" tool

export GOFLAGS="${GOFLAGS:-} -vet=off"
if [[ -n ${PLANNER_TEST_CHARTS:-} ]]; then
  part real-charts scripts/test-charts.sh
else
  say "leaving out the checks against real charts, since PLANNER_TEST_CHARTS is not set; see make test-charts"
fi
unset PLANNER_TEST_CHARTS

each_test e2e
each_test conformance
part other-systems go test -tags cross -count 1 ./cmd/planner
part race env SOAK=1 CGO_ENABLED=1 go test -race -timeout 1h ./...
part histories env CGO_ENABLED=1 go test -race -count 1 -timeout 1h ./engine -run TestRandomHistoriesConverge -rapid.checks 10000
part fuzz scripts/fuzz.sh

shopt -s nullglob
passed=("$RESULTS"/*.passed)
failed=("$RESULTS"/*.failed)
say "${#passed[@]} parts have passed, and ${#failed[@]} failed"
for log in "${failed[@]}"; do say "see $log"; done
((${#failed[@]} == 0))
