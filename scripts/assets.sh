#!/usr/bin/env bash
# Fills .tools/assets with everything that a local cluster without egress needs.
# Each file appears only when it is whole, so a rerun picks up where this one stopped.
# KUBERNETES=VERSION adds another version than the default.
set -euo pipefail
# shellcheck source=scripts/lib.sh
source "$(dirname "$0")/lib.sh"

DEFAULT_KUBERNETES=1.34.3
KUBERNETES=${KUBERNETES:-$DEFAULT_KUBERNETES}
ARCH=$(go env GOARCH)
ASSETS=$TOOLS/assets
RELEASE=$ASSETS/kubernetes/v$KUBERNETES/$ARCH
PROGRAMS=$TOOLS/programs/v$KUBERNETES
WORK=$(mktemp -d "$TOOLS/work.XXXXXX")
trap 'rm -rf "$WORK"' EXIT

# download URL FILE checks the file against the hash published beside it.
download() {
  need_packages curl ca-certificates
  curl -fsSL --retry 3 -o "$2" "$1"
  echo "$(curl -fsSL --retry 3 "$1.sha256" | cut -d' ' -f1)  $2" | sha256sum --check --quiet
}

# build_kubernetes MODULE NAME... builds programs from a folder of tools/. They learn their version only from the linker.
build_kubernetes() {
  local module=$1 minor=${1##*.} package ldflags='-s -w'
  shift
  for package in k8s.io/component-base/version k8s.io/client-go/pkg/version; do
    ldflags+=" -X $package.gitVersion=v$KUBERNETES -X $package.gitMajor=1 -X $package.gitMinor=$minor -X $package.gitTreeState=clean"
  done
  CGO_ENABLED=0 go build -C "$ROOT/tools/$module" -ldflags="$ldflags" -o "$WORK/programs/" "${@/#/k8s.io/kubernetes/cmd/}"
}

# kubernetes_programs builds a version that tools/ pins, and fetches any other.
kubernetes_programs() {
  [[ -d $PROGRAMS ]] && return
  local name module=kubernetes-${KUBERNETES%.*}
  local -a names=(kubeadm kubelet kubectl kube-apiserver kube-controller-manager kube-scheduler kube-proxy)
  mkdir "$WORK/programs"
  if [[ -d $ROOT/tools/$module && $(module_version "$module" k8s.io/kubernetes) == "v$KUBERNETES" ]]; then
    say "building Kubernetes $KUBERNETES"
    build_kubernetes "$module" "${names[@]}"
  elif command -v micromamba >/dev/null; then
    say "fetching Kubernetes $KUBERNETES"
    micromamba create -y -q --no-deps --override-channels -c conda-forge -p "$WORK/conda" kubernetes-{server,node,client}="$KUBERNETES" >&2
    for name in "${names[@]}"; do cp "$WORK/conda/bin/$name" "$WORK/programs/"; done
  else
    say "downloading Kubernetes $KUBERNETES"
    for name in "${names[@]}"; do
      download "https://dl.k8s.io/release/v$KUBERNETES/bin/linux/$ARCH/$name" "$WORK/programs/$name"
    done
  fi
  chmod 755 "$WORK"/programs/*
  place "$WORK/programs" "$PROGRAMS"
}

# cni_plugins builds them as their own releases are built, since the packaged ones do not know their version.
cni_plugins() {
  local target=$ASSETS/cni-plugins/$ARCH/cni-plugins.tgz module=github.com/containernetworking/plugins version
  [[ -f $target ]] && return
  version=$(module_version cni-plugins $module)
  say "building the CNI plugins $version"
  CGO_ENABLED=0 go build -C "$ROOT/tools/cni-plugins" -ldflags="-s -w -X $module/pkg/utils/buildversion.BuildVersion=$version" -o "$WORK/cni/" tool
  tar -C "$WORK/cni" -c . | gzip -1 >"$WORK/cni.tgz"
  place "$WORK/cni.tgz" "$target"
}

# containerd_release makes an archive like containerd's own, without the plugins that a node never uses.
containerd_release() {
  local target=$ASSETS/containerd/$ARCH/containerd.tgz module=github.com/containerd/containerd/v2 version
  [[ -f $target ]] && return
  version=$(module_version containerd $module)
  say "building containerd $version"
  CGO_ENABLED=0 go build -C "$ROOT/tools/containerd" -tags no_devmapper,no_zfs,no_tracing,nri_no_wasm,urfave_cli_no_docs \
    -ldflags="-s -w -X $module/version.Version=$version" -o "$WORK/containerd/bin/" tool
  tar -C "$WORK/containerd" --mode=755 -c bin | gzip -1 >"$WORK/containerd.tgz"
  place "$WORK/containerd.tgz" "$target"
}

# runc_release links statically, as runc's own releases do, since a machine's C library is not this host's.
runc_release() {
  local target=$ASSETS/runc/$ARCH/runc
  [[ -f $target ]] && return
  need_packages gcc libc6-dev libseccomp-dev pkg-config
  say "building runc $(module_version runc github.com/opencontainers/runc)"
  CGO_ENABLED=1 go build -C "$ROOT/tools/runc" -tags seccomp,netgo,osusergo,runc_nocriu,urfave_cli_no_docs \
    -ldflags='-s -w -extldflags -static' -o "$WORK/runc" tool
  place "$WORK/runc" "$target"
}

# base unpacks the Debian files that the images borrow.
base() {
  [[ -d $WORK/base ]] && return
  need_packages mmdebstrap debian-archive-keyring
  mkdir "$WORK/base"
  as_root mmdebstrap --quiet --variant=extract --include=iptables,busybox-static bookworm - |
    tar -C "$WORK/base" -x --exclude=./dev --exclude=./usr/share --exclude=./var --exclude='*/gconv'
}

# Each fill_* function puts one image's files in the folder $1.
fill_kubernetes() {
  base
  mkdir -p "$1/usr/local/bin"
  cp "$PROGRAMS/$2" "$1/usr/local/bin/"
  # conda-forge's builds name the dynamic loader, though they load no library.
  (cd "$WORK/base" && find lib* -maxdepth 1 -name 'ld-linux*' -exec cp -L --parents {} "$1" \;)
}

fill_kube_proxy() {
  fill_kubernetes "$1" kube-proxy
  cp -a --remove-destination "$WORK/base/." "$1"
  rm "$1/bin/busybox"
  local name
  for name in ip{,6}tables{,-save,-restore}; do ln -sf xtables-nft-multi "$1/usr/sbin/$name"; done
}

fill_go() {
  mkdir -p "$1/usr/local/bin"
  CGO_ENABLED=0 go build -C "$ROOT/tools/$2" -ldflags='-s -w' -o "$1/usr/local/bin/$2" "${3:-.}"
}

fill_etcd() {
  fill_go "$1" etcd go.etcd.io/etcd/server/v3
  CGO_ENABLED=0 go build -C "$ROOT/tools/etcd" -ldflags='-s -w' -o "$1/usr/local/bin/etcdutl" go.etcd.io/etcd/etcdutl/v3
}

fill_busybox() {
  base
  mkdir "$1/bin"
  mkdir -m 1777 "$1/tmp"
  cp "$WORK/base/bin/busybox" "$1/bin/"
  local name
  for name in $("$1/bin/busybox" --list); do [[ $name == busybox ]] || ln -s busybox "$1/bin/$name"; done
}

# image FILE REFERENCE ENTRYPOINT FILL [ARG...] builds an image, unless it is there.
image() {
  local target=$1 reference=$2 entrypoint=$3 fill=$4
  shift 4
  [[ -f $target ]] && return
  say "building the image $reference"
  rm -rf "$WORK/files"
  mkdir "$WORK/files"
  "$fill" "$WORK/files" "$@"
  write_image "$target" "$reference" "$ARCH" "$WORK/files" "$entrypoint"
}

machine_image() {
  # An image from before the last of its packages was added is built again.
  tar -tf "$ASSETS/machine/$ARCH/rootfs.tar" ./usr/bin/wg &>/dev/null && return
  need_packages mmdebstrap debian-archive-keyring
  say "building the machine image"
  mkdir -p "$ASSETS/machine/$ARCH"
  as_root "$ROOT/bin/planner" image build --assets "$ASSETS"
}

kubernetes_programs
mkdir -p "$RELEASE"
for name in kubeadm kubelet kubectl; do [[ -f $RELEASE/$name ]] || ln "$PROGRAMS/$name" "$RELEASE/$name"; done
if [[ $KUBERNETES == "$DEFAULT_KUBERNETES" ]]; then
  for name in kubectl kube-apiserver kube-controller-manager; do ln -sfn "../programs/v$KUBERNETES/$name" "$TOOLS/bin/$name"; done
fi
cni_plugins
containerd_release
runc_release

for name in kube-apiserver kube-controller-manager kube-scheduler; do
  image "$RELEASE/images/$name.tar" "localhost/$name:v$KUBERNETES" "$name" fill_kubernetes "$name"
done
etcd=$(module_version etcd go.etcd.io/etcd/server/v3)
image "$RELEASE/images/kube-proxy.tar" "localhost/kube-proxy:v$KUBERNETES" kube-proxy fill_kube_proxy
image "$RELEASE/images/pause.tar" localhost/pause:3.10.1 pause fill_go pause
image "$RELEASE/images/etcd.tar" "localhost/etcd:${etcd#v}" etcd fill_etcd
image "$RELEASE/images/coredns.tar" "localhost/coredns:$(module_version coredns github.com/coredns/coredns)" coredns fill_go coredns
image "$TOOLS/images/busybox.tar" localhost/busybox:test sh fill_busybox
machine_image
need_packages slirp4netns # for a spec with egress

# planner looks for a folder named assets beside itself.
mkdir -p "$ROOT/bin"
ln -sfn ../.tools/assets "$ROOT/bin/assets"
