#!/bin/sh
# Installs conda-forge's kubeadm and kubelet into .cache/kubeadm, for `npm run check:kubeadm`.
set -eu

target="$(cd "$(dirname "$0")/../.." && pwd)/.cache/kubeadm"
[ -x "$target/bin/kubeadm" ] && [ -x "$target/bin/kubelet" ] && exit 0
if ! command -v micromamba > /dev/null; then
  echo "micromamba is missing: it installs kubeadm from conda-forge" >&2
  exit 1
fi
rm -rf "$target"
micromamba create --yes --quiet --prefix "$target" --override-channels --channel conda-forge kubernetes-node=1.34.3
