#!/usr/bin/env bash
# Installs what the tests need besides a cluster's assets: etcd, Flux's controller and kinds, helm, moto and a browser.
set -euo pipefail
# shellcheck source=scripts/lib.sh
source "$(dirname "$0")/lib.sh"

need_packages iproute2 iptables util-linux
command -v chromium >/dev/null || command -v google-chrome >/dev/null || need_packages chromium
go build -C "$ROOT/tools/pause" -o "$TOOLS/programs/pause" .
go build -C "$ROOT/tools/etcd" -ldflags='-s -w' -o "$TOOLS/bin/etcd" go.etcd.io/etcd/server/v3

say "building kustomize-controller"
go build -C "$ROOT/tools/kustomize-controller" -ldflags='-s -w' -o "$TOOLS/bin/kustomize-controller" github.com/fluxcd/kustomize-controller

say "generating Flux's kinds from its API modules"
rm -rf "$TOOLS/flux-crds"
go tool -C "$ROOT/tools/kustomize-controller" controller-gen crd output:crd:dir="$TOOLS/flux-crds" \
  paths=github.com/fluxcd/kustomize-controller/api/v1 paths=github.com/fluxcd/source-controller/api/v1

HELM=4.2.0
if [[ ! -x $TOOLS/programs/helm-$HELM/bin/helm ]]; then
  say "installing helm $HELM"
  rm -rf "$TOOLS/programs/helm-$HELM"
  if command -v micromamba >/dev/null; then
    micromamba create -y -q --no-deps --override-channels -c conda-forge -p "$TOOLS/programs/helm-$HELM" "kubernetes-helm=$HELM" >&2
  else
    GOBIN=$TOOLS/programs/helm-$HELM/bin go install "helm.sh/helm/v4/cmd/helm@v$HELM"
  fi
fi
ln -sfn "../programs/helm-$HELM/bin/helm" "$TOOLS/bin/helm"

MOTO=5.1.22
moto=$TOOLS/programs/moto-$MOTO
if [[ ! -x $moto/bin/moto_server ]]; then
  say "installing moto $MOTO"
  rm -rf "$moto"
  if command -v micromamba >/dev/null; then
    micromamba create -y -q --override-channels -c conda-forge -p "$moto" "moto=$MOTO" flask flask-cors >&2
  else
    need_packages python3-venv # Debian 12 has no package of moto
    python3 -m venv "$moto"
    "$moto/bin/pip" install --quiet "moto[server]==$MOTO"
  fi
fi
ln -sfn "$moto/bin/moto_server" "$TOOLS/bin/moto_server"

wrap python "$moto/bin/python"
