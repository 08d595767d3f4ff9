#!/usr/bin/env bash
# Runs Kubernetes's own conformance and NetworkPolicy tests against clusters that planner makes, with no route out.
# NETWORK chooses one of local, vxlan and wireguard, and FOCUS is a pattern that chooses among the tests.
set -euo pipefail
# shellcheck source=scripts/lib.sh
source "$(dirname "$0")/lib.sh"
cd "$ROOT"

MODULE=kubernetes-1.36
version=$(module_version $MODULE k8s.io/kubernetes)
SUITE=$TOOLS/conformance/$version
WORK=$(mktemp -d "$TOOLS/work.XXXXXX")
trap 'rm -rf "$WORK"' EXIT

# build FILE MODULE PACKAGE builds one program.
build() { CGO_ENABLED=0 go build -C "$ROOT/tools/$2" -ldflags='-s -w' -o "$1" "$3"; }

# layer NAME FILL builds a layer for the suite's images, unless it is there.
layer() {
  [[ -f $SUITE/$1.tar ]] && return
  say "building the layer $1"
  mkdir "$WORK/$1"
  "$2" "$WORK/$1"
  tar -C "$WORK/$1" --owner=0 --group=0 --numeric-owner -cf "$WORK/$1.tar" .
  place "$WORK/$1.tar" "$SUITE/$1.tar"
}

# fill_common has the programs of the images agnhost, busybox, nginx and glibc-dns-testing.
fill_common() {
  need_packages mmdebstrap debian-archive-keyring openssl
  as_root mmdebstrap --quiet --variant=extract --include=bash,busybox,curl,bind9-dnsutils,netcat-openbsd,iproute2,libc-bin,nginx bookworm - |
    tar -C "$1" -x --exclude=./dev --exclude=./usr/share --exclude=./var --exclude='*/gconv'
  mkdir -p "$1"/{uploads,run,var/{lib,log}/nginx,usr/share/nginx/html}
  install -d -m 1777 "$1/tmp"
  # Debian's smaller shells drop a variable that has a dash in its name.
  ln -sf bash "$1/bin/sh"
  ln -s nc.openbsd "$1/bin/nc"
  local name
  for name in $("$1/bin/busybox" --list 2>/dev/null); do
    [[ -L $1/bin/$name || -e $1/bin/$name || -e $1/usr/bin/$name ]] || ln -s busybox "$1/bin/$name"
  done
  build "$1/agnhost" $MODULE k8s.io/kubernetes/test/images/agnhost
  ln -s agnhost "$1/agnhost-2"
  openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=localhost -days 3650 -keyout "$1/localhost.key" -out "$1/localhost.crt" 2>/dev/null
  chmod 644 "$1/localhost.key"
  printf '%s\n' root:x:0:0::/root:/bin/sh nobody:x:65534:65534::/:/bin/false user-defined-in-image:x:1000:1000::/:/bin/sh >"$1/etc/passwd"
  printf '%s\n' root:x:0: nogroup:x:65534: user-defined-in-image:x:1000: group-defined-in-image:x:50000:user-defined-in-image >"$1/etc/group"
  echo 'It works.' >"$1/usr/share/nginx/html/index.html"
  mkdir -p "$1/etc/nginx"
  echo 'daemon off; error_log stderr; events {} http { access_log off; server { listen 80; root /usr/share/nginx/html; } }' >"$1/etc/nginx/nginx.conf"
}

fill_pause() { build "$1/pause" pause .; }
fill_etcd() { build "$1/usr/local/bin/etcd" etcd go.etcd.io/etcd/server/v3; }
fill_apiserver() { build "$1/sample-apiserver" $MODULE k8s.io/sample-apiserver; }

fill_nonewprivs() {
  build "$1/usr/local/bin/nnp" $MODULE k8s.io/kubernetes/test/images/nonewprivs
  chmod +s "$1/usr/local/bin/nnp"
}

KUBERNETES=${version#v} scripts/assets.sh
if [[ ! -x $SUITE/e2e.test ]]; then
  say "building the suite of Kubernetes $version"
  build "$SUITE/ginkgo" $MODULE github.com/onsi/ginkgo/v2/ginkgo
  CGO_ENABLED=0 go test -C "tools/$MODULE" -c -vet=off -ldflags='-s -w' -o "$WORK/e2e.test" k8s.io/kubernetes/test/e2e
  place "$WORK/e2e.test" "$SUITE/e2e.test"
fi
for name in common pause etcd apiserver nonewprivs; do layer $name fill_$name; done

TEST_TIMEOUT=0 e2e_test -tags e2e,upstream -v -vet=off -run "^TestUpstreamSuite\$/${NETWORK:-}" ./internal/testing/e2e \
  -suite.version "${version#v}" -suite.focus "${FOCUS:-}"
