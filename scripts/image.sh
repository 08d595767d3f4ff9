#!/usr/bin/env bash
# Usage: image.sh FILE REFERENCE PROGRAM [NODEUP...]
# Writes the controller's image for PROGRAM's architecture. Each NODEUP is a build for the machines of another.
set -euo pipefail
# shellcheck source=scripts/lib.sh
source "$(dirname "$0")/lib.sh"

target=$1 reference=$2 program=$3
shift 3
WORK=$(mktemp -d "$TOOLS/work.XXXXXX")
trap 'rm -rf "$WORK"' EXIT
# The files' modes are part of the image.
umask 022

# arch_of PROGRAM prints a build's architecture. The image has no libraries, so the build must be static.
arch_of() {
  local settings
  settings=$(go version -m "$1") || return
  if [[ $settings != *GOOS=linux* || $settings != *CGO_ENABLED=0* ]]; then
    say "$1 is not a static build for Linux; build it with GOOS=linux CGO_ENABLED=0"
    return 1
  fi
  sed -n 's/.*\tGOARCH=//p' <<<"$settings"
}

if [[ ! $reference =~ ^[a-z0-9][a-z0-9._:/-]*:[A-Za-z0-9_][A-Za-z0-9._-]*$ ]]; then
  say "$reference is not an image's name with a tag, such as registry.example/planner:1.0"
  exit 1
fi

say "building the image $reference"
arch=$(arch_of "$program")
programs=$WORK/files/usr/local/bin
mkdir -p "$programs" "$WORK/files/etc/ssl/certs"
mkdir -m 1777 "$WORK/files/tmp"
install "$program" "$programs/planner"
for nodeup in "$@"; do
  other=$(arch_of "$nodeup")
  # planner ships itself to machines of its own architecture, and looks beside itself for the rest.
  [[ $other == "$arch" ]] || install "$nodeup" "$programs/planner-linux-$other"
done
go run -C "$ROOT/tools/ca-certificates" . >"$WORK/files/etc/ssl/certs/ca-certificates.crt"
write_image "$target" "$reference" "$arch" "$WORK/files" planner 65532:65532
