#!/bin/sh
# Installs conda-forge's kube-apiserver, etcd, kubeadm and kubelet into .cache/kubernetes, for
# `npm run check:kubernetes` and `npm run check:kubeadm`. It starts nothing and needs no root.
set -eu

target="$(cd "$(dirname "$0")/../.." && pwd)/.cache/kubernetes"
[ -f "$target/.complete" ] && exit 0
if ! command -v micromamba >/dev/null; then
  echo "micromamba is missing: it installs Kubernetes and etcd from conda-forge" >&2
  exit 1
fi

rm -rf "$target"
micromamba create --yes --quiet --prefix "$target" --override-channels --channel conda-forge \
  kubernetes-server=1.34.3 kubernetes-node=1.34.3 etcd
touch "$target/.complete"
