#!/usr/bin/env bash
# Runs one of the benchmarks that run bin/planner: objects, charts, controller, commands or memory. None needs root.
set -euo pipefail
# shellcheck source=scripts/lib.sh
source "$(dirname "$0")/lib.sh"

case ${1:-} in
objects) benchmark=EmptyPlanOfObjects rounds=5 ;;
controller) benchmark=Controller rounds=3 ;;
commands) benchmark=Commands rounds=3 ;;
memory) benchmark=PeakOfAnOfflinePlan rounds=3 ;;
charts)
  benchmark=EmptyPlanOfCharts rounds=5
  if [[ ! -d ${PLANNER_TEST_CHARTS:-} ]]; then
    say "PLANNER_TEST_CHARTS must name a folder of charts; make test-charts, without it, says how to fill one"
    exit 1
  fi
  PLANNER_TEST_CHARTS=$(realpath "$PLANNER_TEST_CHARTS") # the benchmark runs in its package's folder
  ;;
*)
  say "usage: scripts/bench.sh objects|charts|controller|commands|memory"
  exit 1
  ;;
esac

cd "$ROOT"
scripts/test-tools.sh
go test -tags e2e -vet=off -timeout 30m -run '^$' -bench "^Benchmark$benchmark\$" -benchtime "${rounds}x" ./internal/testing/speed
