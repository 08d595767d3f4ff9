#!/usr/bin/env bash
# Installs the controller in the demo cluster, and gives it a cluster to look after. It can be run again after a change.
set -euo pipefail
# shellcheck source=scripts/lib.sh
source "$(dirname "$0")/lib.sh"
cd "$ROOT"

EXAMPLE=examples/controller
planner() { as_root bin/planner "$@"; }
kubectl() { .tools/bin/kubectl --kubeconfig .tools/kubeconfig "$@"; }
put() { kubectl create "$@" --dry-run=client -o yaml | kubectl apply --server-side -f -; }

# An image can be loaded only into a cluster that exists. One that has the image may have the chart too, which the demo's own spec lacks.
if [[ $(planner image list -f examples/local.yaml 2>/dev/null) != *localhost/planner:dev* ]]; then
  planner apply -f examples/local.yaml --yes
fi
planner image load -f examples/local.yaml bin/planner-host-image.tar
planner apply -f "$EXAMPLE/cluster.yaml" --yes
umask 077
rm -f .tools/kubeconfig
planner kubeconfig -f "$EXAMPLE/cluster.yaml" >.tools/kubeconfig
# A pod from an earlier run still has the earlier image.
kubectl -n planner-system rollout restart deployment/planner
kubectl -n planner-system rollout status deployment/planner --timeout=3m

say "giving the controller the spec $EXAMPLE/shop/cluster.yaml, for objects in the demo cluster itself"
put configmap shop --from-file="$EXAMPLE/shop"
sed 's|server: .*|server: https://kubernetes.default.svc|' .tools/kubeconfig | put secret generic shop --from-file=kubeconfig=/dev/stdin
kubectl apply -f "$EXAMPLE/plannedcluster.yaml"
kubectl wait plannedcluster/shop --for='jsonpath={.status.lastPlannedAt}' --timeout=2m
kubectl get plannedclusters

cat <<'TEXT'

The controller has planned the cluster shop. It changes nothing until you approve a plan. Try this:

  export KUBECONFIG=$PWD/.tools/kubeconfig PATH=$PWD/.tools/bin:$PATH
  kubectl describe plc shop
  approve() { kubectl patch plc shop --type merge -p "spec: {approvedPlan: '$(kubectl get plc shop -o jsonpath='{.status.plan.id}')'}"; }
  approve && kubectl wait plc shop --for=condition=Ready

Then make some drift, see it reported, and have it repaired:

  kubectl -n shop patch configmap settings -p 'data: {greeting: Closed}'
  kubectl wait plc shop --for=condition=Drifted && kubectl get plc
  approve && kubectl wait plc shop --for=condition=Ready

`make demo-down` removes it all.
TEXT
