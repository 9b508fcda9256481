#!/bin/sh
# Installs conda-forge's zsh, fish and OpenSSH into .cache/shells, for `npm run check:shells`. It needs no root.
set -eu

target="$(cd "$(dirname "$0")/../.." && pwd -P)/.cache/shells"
[ -f "$target/.complete" ] && exit 0
if ! command -v micromamba >/dev/null; then
  echo "micromamba is missing: it installs zsh, fish and OpenSSH from conda-forge" >&2
  exit 1
fi

rm -rf "$target"
micromamba create --yes --quiet --prefix "$target" --override-channels --channel conda-forge zsh fish openssh
touch "$target/.complete"
