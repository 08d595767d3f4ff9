#!/usr/bin/env bash
# Renders every preset from its real chart. Then it runs the tests that install the AWS presets again, with the real charts
# in place of the small ones in testdata.
set -euo pipefail
# shellcheck source=scripts/lib.sh
source "$(dirname "$0")/lib.sh"

usage() {
  say "$1"
  cat >&2 <<'TEXT'
PLANNER_TEST_CHARTS must name a folder that holds each preset's chart, unpacked as NAME-VERSION. To fill one:

  export PLANNER_TEST_CHARTS=$HOME/planner-charts
  pull() {
    helm pull --untar --untardir "$PLANNER_TEST_CHARTS" "$1" --version "$2" ${3:+--repo "$3"} &&
      mv "$PLANNER_TEST_CHARTS/${1##*/}" "$PLANNER_TEST_CHARTS/${1##*/}-$2"
  }
  pull cilium 1.18.6 https://helm.cilium.io
  pull cilium 1.19.6 https://helm.cilium.io
  pull cilium 1.20.0 https://helm.cilium.io
  pull tigera-operator v3.30.7 https://docs.tigera.io/calico/charts
  pull tigera-operator v3.31.3 https://docs.tigera.io/calico/charts
  pull flannel v0.28.2 https://flannel-io.github.io/flannel
  pull aws-vpc-cni 1.22.4 https://aws.github.io/eks-charts
  pull flux2 2.16.4 https://fluxcd-community.github.io/helm-charts
  pull flux2 2.17.2 https://fluxcd-community.github.io/helm-charts
  pull aws-cloud-controller-manager 0.0.9 https://kubernetes.github.io/cloud-provider-aws
  pull aws-ebs-csi-driver 2.55.1 https://kubernetes-sigs.github.io/aws-ebs-csi-driver
  pull cluster-autoscaler 9.52.1 https://kubernetes.github.io/autoscaler
  pull cluster-autoscaler 9.54.0 https://kubernetes.github.io/autoscaler
  pull oci://public.ecr.aws/karpenter/karpenter 1.13.0
  pull oci://public.ecr.aws/aws-ec2/helm/aws-node-termination-handler 0.27.6
  pull nvidia-device-plugin 0.19.3 https://nvidia.github.io/k8s-device-plugin
  pull oci://public.ecr.aws/neuron/neuron-helm-chart 1.0.0
  pull aws-efa-k8s-device-plugin v0.5.30 https://aws.github.io/eks-charts
  pull hcloud-cloud-controller-manager 1.30.1 https://charts.hetzner.cloud
  pull hcloud-cloud-controller-manager 1.34.0 https://charts.hetzner.cloud
  pull hcloud-csi 2.20.2 https://charts.hetzner.cloud
  pull hcloud-csi 2.22.0 https://charts.hetzner.cloud
  pull cert-manager v1.19.5 https://charts.jetstack.io
  pull cert-manager v1.20.3 https://charts.jetstack.io
  pull cert-manager v1.21.1 https://charts.jetstack.io
  pull metrics-server 3.13.1 https://kubernetes-sigs.github.io/metrics-server
  pull external-dns 1.21.1 https://kubernetes-sigs.github.io/external-dns
  pull snapshot-controller 5.2.0 https://piraeus.io/helm-charts
  pull aws-load-balancer-controller 3.4.2 https://aws.github.io/eks-charts
  pull amazon-eks-pod-identity-webhook 2.6.5 https://jkroepke.github.io/helm-charts
  pull kube-state-metrics 8.4.0 https://prometheus-community.github.io/helm-charts # only for `make bench-charts`
  pull traefik 41.3.0 https://traefik.github.io/charts # only for `make bench-charts`
TEXT
  exit 1
}

[[ -n ${PLANNER_TEST_CHARTS:-} ]] || usage "PLANNER_TEST_CHARTS is not set"
[[ -d $PLANNER_TEST_CHARTS ]] || usage "$PLANNER_TEST_CHARTS is not a folder"
PLANNER_TEST_CHARTS=$(realpath "$PLANNER_TEST_CHARTS") # the tests run in their package's folder
export PLANNER_TEST_CHARTS

cd "$ROOT"
say "every preset, rendered offline from the charts in $PLANNER_TEST_CHARTS"
go test -count 1 -run '^TestRealCharts' ./models ./models/aws

scripts/test-tools.sh

say "the presets, installed with the charts in $PLANNER_TEST_CHARTS"
SOAK=1 e2e_test -v -vet=off -run '^TestRealCharts|^TestTheAWSExample|^TestKopsManifests$/^karpenter$' ./internal/testing/e2e
