#!/bin/sh
# Installs Go into .cache/go, for `npm run check:go`. Another release may number gob's types differently
# from the committed vectors, hence the pin.
set -eu

target="$(cd "$(dirname "$0")/../.." && pwd)/.cache/go"
[ -f "$target/.complete" ] && exit 0
if ! command -v micromamba >/dev/null; then
  echo "micromamba is missing, and Go 1.26 comes from conda-forge through it." >&2
  echo "Install it (https://mamba.readthedocs.io), or put Go 1.26 on PATH and run 'npm run check:go'." >&2
  exit 1
fi

rm -rf "$target"
micromamba create --yes --quiet --prefix "$target" --override-channels --channel conda-forge 'go-nocgo=1.26'
touch "$target/.complete"
