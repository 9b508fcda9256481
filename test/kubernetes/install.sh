#!/bin/sh
# Installs conda-forge's kube-apiserver and etcd into .cache/kubernetes, for `npm run check:kubernetes`.
# It starts nothing and needs no root.
set -eu

target="$(cd "$(dirname "$0")/../.." && pwd)/.cache/kubernetes"
[ -x "$target/bin/kube-apiserver" ] && [ -x "$target/bin/etcd" ] && exit 0
if ! command -v micromamba >/dev/null; then
  echo "micromamba is missing: it installs kube-apiserver and etcd from conda-forge" >&2
  exit 1
fi

rm -rf "$target"
micromamba create --yes --quiet --prefix "$target" --override-channels --channel conda-forge \
  kubernetes-server=1.34.3 etcd
