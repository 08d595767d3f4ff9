#!/usr/bin/env bash
# Runs the tests that install the AWS presets again, with the real charts in place of the small ones in testdata.
set -euo pipefail
# shellcheck source=scripts/lib.sh
source "$(dirname "$0")/lib.sh"

usage() {
  say "$1"
  cat >&2 <<'TEXT'
PLANNER_TEST_CHARTS must name a folder that holds three unpacked charts. To fill one:

  export PLANNER_TEST_CHARTS=$HOME/planner-charts
  pull() { helm pull --untar --untardir "$PLANNER_TEST_CHARTS" "$@"; }
  pull aws-cloud-controller-manager --version 0.0.9 --repo https://kubernetes.github.io/cloud-provider-aws
  pull aws-ebs-csi-driver --version 2.55.1 --repo https://kubernetes-sigs.github.io/aws-ebs-csi-driver
  pull oci://public.ecr.aws/karpenter/karpenter --version 1.13.0
TEXT
  exit 1
}

[[ -n ${PLANNER_TEST_CHARTS:-} ]] || usage "PLANNER_TEST_CHARTS is not set"
for chart in aws-cloud-controller-manager aws-ebs-csi-driver karpenter; do
  [[ -f $PLANNER_TEST_CHARTS/$chart/Chart.yaml ]] || usage "$PLANNER_TEST_CHARTS/$chart/Chart.yaml is missing"
done
PLANNER_TEST_CHARTS=$(realpath "$PLANNER_TEST_CHARTS") # the tests run in their package's folder
export PLANNER_TEST_CHARTS

cd "$ROOT"
scripts/test-tools.sh

say "the AWS presets with the charts in $PLANNER_TEST_CHARTS"
SOAK=1 e2e_test -v -vet=off -run '^TestTheAWSExample|^TestKopsManifests$/^karpenter$' ./internal/testing/e2e
