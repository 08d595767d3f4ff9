# shellcheck shell=bash
# Shared by the scripts beside it.

ROOT=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
TOOLS=$ROOT/.tools
mkdir -p "$TOOLS/bin"

say() { printf '==> %s\n' "$*" >&2; }

as_root() {
  if [[ $EUID -eq 0 ]]; then "$@"; else sudo "$@"; fi
}

# need_packages installs the Debian packages that are missing.
need_packages() {
  local package
  local -a missing=()
  for package in "$@"; do
    [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] || missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  if ! command -v apt-get >/dev/null; then
    say "no apt-get here; going on as if these are installed: ${missing[*]}"
    return 0
  fi
  say "installing ${missing[*]}"
  # An unrelated broken source must not stop the install, which fails by itself if it has to.
  as_root apt-get update -qq || true
  as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}" >&2
}

place() { mkdir -p "$(dirname "$2")" && mv -f "$1" "$2"; }

# write_image FILE REFERENCE ARCH FOLDER ENTRYPOINT [USER] writes a folder as a one-layer image, as `docker save` would.
# The same files always give the same bytes. It works in the caller's $WORK.
write_image() {
  local target=$1 reference=$2 arch=$3 files=$4 entrypoint=$5 user=${6:-} layer
  local -a same=(--format=gnu --owner=0 --group=0 --numeric-owner --sort=name --mtime=@0)
  rm -rf "$WORK/image"
  mkdir "$WORK/image"
  tar -C "$files" "${same[@]}" --mode=go+rX -cf "$WORK/image/layer.tar" .
  layer=$(sha256sum "$WORK/image/layer.tar" | cut -d' ' -f1)
  cat >"$WORK/image/config.json" <<JSON
{"architecture": "$arch", "os": "linux", "rootfs": {"type": "layers", "diff_ids": ["sha256:$layer"]},
 "config": {"Env": ["PATH=/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"], "Entrypoint": ["$entrypoint"], "User": "$user"}}
JSON
  echo "[{\"Config\": \"config.json\", \"RepoTags\": [\"$reference\"], \"Layers\": [\"layer.tar\"]}]" >"$WORK/image/manifest.json"
  tar -C "$WORK/image" "${same[@]}" --mode=644 -cf "$WORK/image.tar" manifest.json config.json layer.tar
  place "$WORK/image.tar" "$target"
}

# module_version TOOL MODULE prints the version that a folder of tools/ pins.
module_version() { go list -C "$ROOT/tools/$1" -m -f '{{.Version}}' "$2"; }

# wrap NAME COMMAND... puts a script in .tools/bin, for a program that must be run from where it is.
wrap() {
  printf '#!/usr/bin/env bash\nexec %s"$@"\n' "$(printf '%q ' "${@:2}")" >"$TOOLS/bin/$1"
  chmod 755 "$TOOLS/bin/$1"
}

# e2e_test ARG... runs `go test` as root, on tests that make real namespaces and clusters.
e2e_test() {
  local -a runner=()
  [[ $EUID -eq 0 ]] || runner=(-exec 'sudo --preserve-env=SOAK,PLANNER_TEST_CHARTS')
  # Machines spend much of a boot waiting, so a few tests share the cores.
  go test -tags e2e -p 2 -parallel 3 -count 1 -timeout "${TEST_TIMEOUT:-55m}" "${runner[@]}" "$@"
}
