#!/usr/bin/env bash
# Runs what `make test` does, and all that is too slow for it.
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

install_powershell
need_packages git # to build earlier releases
# The other versions that the upgrades go through. The last two are compiled.
for version in 1.33.4 1.35.4 1.36.3; do KUBERNETES=$version scripts/assets.sh; done
say "building the cloud controller for AWS"
go build -C tools/cloud-controller-aws -ldflags='-s -w' -o "$TOOLS/bin/" tool
SOAK=1 TEST_TIMEOUT=8h scripts/test.sh

if [[ -n ${PLANNER_TEST_CHARTS:-} ]]; then
  scripts/test-charts.sh
else
  say "leaving out the checks against real charts, since PLANNER_TEST_CHARTS is not set; see make test-charts"
fi

say "10,000 random histories"
CGO_ENABLED=1 go test -race -count 1 -timeout 1h ./engine -run TestRandomHistoriesConverge -rapid.checks 10000

say "the quick tests under the race detector"
CGO_ENABLED=1 go test -race -timeout 1h ./...

scripts/fuzz.sh
