#!/bin/sh
# Installs conda-forge's kube-apiserver, etcd, kubeadm and kubelet into .cache/kubernetes, for
# `npm run check:kubernetes` and `npm run check:kubeadm`. It starts nothing and needs no root.
exec sh "$(dirname "$0")/../conda-install.sh" kubernetes kubernetes-server=1.34.3 kubernetes-node=1.34.3 etcd
