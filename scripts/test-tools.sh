#!/usr/bin/env bash
# Builds what the tests run beyond a cluster's assets: a bare control plane, Flux's controller with its kinds, AWS's charts, helm, moto, PowerShell and a browser.
set -euo pipefail
# shellcheck source=scripts/lib.sh
source "$(dirname "$0")/lib.sh"

need_packages iproute2 iptables util-linux
command -v chromium >/dev/null || command -v google-chrome >/dev/null || need_packages chromium
go build -C "$ROOT/tools/pause" -o "$TOOLS/programs/pause" .
go build -C "$ROOT/tools/etcd" -ldflags='-s -w' -o "$TOOLS/bin/etcd" go.etcd.io/etcd/server/v3

say "building kustomize-controller"
go build -C "$ROOT/tools/kustomize-controller" -ldflags='-s -w' -o "$TOOLS/bin/kustomize-controller" github.com/fluxcd/kustomize-controller

rm -rf "$TOOLS/flux-crds"
mkdir "$TOOLS/flux-crds"
for module in kustomize-controller@"$(module_version kustomize-controller github.com/fluxcd/kustomize-controller)" \
  source-controller@"$(module_version kustomize-controller github.com/fluxcd/source-controller/api)"; do
  go mod download -C / "github.com/fluxcd/$module"
  install -m 644 "$(go env GOMODCACHE)/github.com/fluxcd/$module"/config/crd/bases/*.yaml "$TOOLS/flux-crds"
done

# chart NAME MODULE FOLDER copies one of the aws provider's charts out of its Go module.
chart() {
  go mod download -C / "$2"
  cp -rT --no-preserve=mode "$(go env GOMODCACHE)/$2/$3" "$TOOLS/charts/$1"
}
rm -rf "$TOOLS/charts"
mkdir "$TOOLS/charts"
chart aws-cloud-controller-manager k8s.io/cloud-provider-aws@v1.34.4 charts/aws-cloud-controller-manager
chart aws-ebs-csi-driver github.com/kubernetes-sigs/aws-ebs-csi-driver@v1.56.0 charts/aws-ebs-csi-driver
chart karpenter github.com/aws/karpenter-provider-aws@v1.13.0 charts/karpenter
chart karpenter/crds github.com/aws/karpenter-provider-aws@v1.13.0 pkg/apis/crds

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
    need_packages python3-venv
    python3 -m venv "$moto"
    "$moto/bin/pip" install --quiet "moto[server]==$MOTO"
  fi
fi
ln -sfn "$moto/bin/moto_server" "$TOOLS/bin/moto_server"

# wrap NAME COMMAND... puts a script in .tools/bin, for a program that must be run from where it is.
wrap() {
  printf '#!/usr/bin/env bash\nexec %s"$@"\n' "$(printf '%q ' "${@:2}")" >"$TOOLS/bin/$1"
  chmod 755 "$TOOLS/bin/$1"
}
wrap python "$moto/bin/python"

powershell=$TOOLS/programs/powershell
# With the tools' folder on the PATH, the wrapper of an earlier run would be found, and then call itself for ever.
if installed=$(command -v pwsh) && [[ ! $installed -ef $TOOLS/bin/pwsh ]]; then
  wrap pwsh "$installed"
else
  if [[ ! -x $powershell/bin/pwsh ]]; then
    command -v micromamba >/dev/null || { say "the tests need PowerShell: install pwsh, or micromamba to fetch it"; exit 1; }
    rm -rf "$powershell"
    micromamba create -y -q --override-channels -c conda-forge -p "$powershell" powershell=7 >&2
  fi
  wrap pwsh env "DOTNET_ROOT=$powershell/lib/dotnet" "$powershell/bin/pwsh"
fi
