#!/bin/sh
# Installs conda-forge's kubectl into .cache/kubectl. `npm run check:autoscaler` needs test/kubernetes/install.sh too.
set -eu

target="$(cd "$(dirname "$0")/../.." && pwd)/.cache/kubectl"
[ -f "$target/.complete" ] && exit 0
if ! command -v micromamba >/dev/null; then
  echo "micromamba is missing: it installs kubectl from conda-forge" >&2
  exit 1
fi

rm -rf "$target"
micromamba create --yes --quiet --prefix "$target" --override-channels --channel conda-forge kubernetes-client=1.34.3
touch "$target/.complete"
