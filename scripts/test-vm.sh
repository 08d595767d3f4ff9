#!/usr/bin/env bash
# Runs TestOneMachine in a stock Debian 12 virtual machine, which has cgroup v2 and no
# br_netfilter loaded, whatever this host has. It has no network card. ACCEL=kvm speeds it up
# where KVM works, and RUN chooses other tests.
set -euo pipefail
# shellcheck source=scripts/lib.sh
source "$(dirname "$0")/lib.sh"
cd "$ROOT"

need_packages qemu-system-x86 mmdebstrap debian-archive-keyring e2fsprogs
GUEST=$TOOLS/guest
if [[ ! -d $GUEST ]]; then
  say "building the guest"
  as_root rm -rf "$GUEST.partial"
  as_root mmdebstrap --quiet --variant=minbase --include=linux-image-cloud-amd64,systemd-sysv,udev,iproute2,iptables,slirp4netns bookworm "$GUEST.partial"
  mv "$GUEST.partial" "$GUEST"
fi

WORK=$(mktemp -d "$TOOLS/work.XXXXXX")
trap 'as_root rm -rf "$WORK"' EXIT
go test -c -tags e2e -o "$WORK/e2e.test" ./internal/testing/e2e
cat >"$WORK/run-tests" <<SCRIPT
#!/bin/sh
exec >/dev/console 2>&1
stat -f -c 'cgroups are %T' /sys/fs/cgroup
cd "$ROOT" && SOAK=1 /e2e.test -test.v -test.timeout=0 -test.run='${RUN:-TestOneMachine}'
SCRIPT
chmod +x "$WORK/run-tests"
as_root cp -al "$GUEST" "$WORK/root"
as_root mkdir -p "$WORK/root$ROOT"
as_root cp -al "$WORK"/{run-tests,e2e.test} "$WORK/root"
as_root cp -al --parents go.mod bin examples .tools/{assets,bin,images,programs} "$WORK/root$ROOT"
as_root mke2fs -q -t ext4 -d "$WORK/root" "$WORK/disk" 20G

# A plain CPU, since the vector and string instructions of newer ones are slow to emulate.
as_root qemu-system-x86_64 -accel "${ACCEL:-tcg}" -cpu Nehalem -smp 2 -m 6G -nographic -no-reboot -nic none \
  -drive "file=$WORK/disk,format=raw,if=virtio,cache=unsafe" -kernel "$GUEST/vmlinuz" -initrd "$GUEST/initrd.img" \
  -append 'root=/dev/vda rw console=ttyS0 quiet mitigations=off panic=-1 systemd.run=/run-tests systemd.run_success_action=reboot systemd.run_failure_action=reboot' \
  </dev/null | tee "$WORK/log"
for proof in 'cgroups are cgroup2fs' '^--- PASS' '^PASS'; do grep -q "$proof" "$WORK/log"; done
