#!/usr/bin/env bash
# Fills dist/ with an archive for each platform, and their checksums. Each carries the two Linux builds, which machines run as nodeup,
# and the controller's chart. Each Linux platform also gets the controller's image.
set -euo pipefail
# shellcheck source=scripts/lib.sh
source "$(dirname "$0")/lib.sh"
cd "$ROOT"

PLATFORMS=${PLATFORMS:-linux/amd64 linux/arm64 darwin/amd64 darwin/arm64 windows/amd64}
DIST=${DIST:-$ROOT/dist}
MAX_BYTES=120000000
WORK=$(mktemp -d "$TOOLS/work.XXXXXX")
trap 'rm -rf "$WORK"' EXIT

# build OS ARCH prints the program's path.
build() {
  local program=$WORK/planner-$1-$2
  if [[ ! -f $program ]]; then
    say "building for $1/$2"
    CGO_ENABLED=0 GOOS=$1 GOARCH=$2 go build -trimpath -ldflags='-s -w' -o "$program" ./cmd/planner || return
  fi
  if (($(wc -c <"$program") > MAX_BYTES)); then
    say "the build for $1/$2 is over $MAX_BYTES bytes"
    return 1
  fi
  echo "$program"
}

amd64=$(build linux amd64)
arm64=$(build linux arm64)
version=$(go version -m "$amd64" | awk '$1 == "mod" { print $3 }')
if [[ $version == '(devel)' ]]; then
  say "Go found no version here; run this in a git clone, and not in a worktree or an export"
  exit 1
fi
mkdir -p "$DIST"
rm -f "$DIST"/planner_* "$DIST"/planner-image_* "$DIST/SHA256SUMS"

# Go marks a build of uncommitted changes with a plus sign, which an image's tag cannot hold.
tag=${version//+/_}
cp -R charts "$WORK"
sed -i -e "s/^version: .*/version: ${version#v}/" -e "s/^appVersion: .*/appVersion: $tag/" "$WORK/charts/planner/Chart.yaml"

for platform in $PLATFORMS; do
  os=${platform%/*} arch=${platform#*/}
  name=planner_${version}_${os}_$arch
  program=$(build "$os" "$arch")
  mkdir "$WORK/$name"
  # As links, so that a Linux archive holds its own build once.
  ln "$amd64" "$arm64" "$WORK/$name"
  ln "$program" "$WORK/$name/planner$(GOOS=$os go env GOEXE)"
  cp -R LICENSE README.md "$WORK/charts" "$WORK/$name"
  if [[ $os == linux ]]; then
    scripts/image.sh "$WORK/image.tar" "localhost/planner:$tag" "$program" "$amd64" "$arm64"
    gzip -n <"$WORK/image.tar" >"$DIST/planner-image_${version}_linux_$arch.tar.gz"
  fi
  if [[ $os == windows ]]; then
    need_packages zip
    (cd "$WORK" && zip -qr "$DIST/$name.zip" "$name")
  else
    tar -C "$WORK" --owner=0 --group=0 --sort=name --mtime="@$(git log -1 --format=%ct)" -czf "$DIST/$name.tar.gz" "$name"
  fi
done
(cd "$DIST" && sha256sum planner* | tee SHA256SUMS)
