#!/bin/sh
# `conda-install.sh NAME PACKAGE…` installs conda-forge's packages into .cache/NAME, once. It needs no root.
set -eu

target="$(cd "$(dirname "$0")/../.." && pwd -P)/.cache/$1"
shift
[ -f "$target/.complete" ] && exit 0
if ! command -v micromamba >/dev/null; then
  echo "micromamba (https://mamba.readthedocs.io) is missing. It installs these from conda-forge: $*" >&2
  exit 1
fi

rm -rf "$target"
micromamba create --yes --quiet --prefix "$target" --override-channels --channel conda-forge "$@"
touch "$target/.complete"
