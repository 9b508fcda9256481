#!/bin/sh
# Installs conda-forge's kubectl into .cache/kubectl. `npm run check:autoscaler` needs test/checks/kubernetes/install.sh too.
exec sh "$(dirname "$0")/../conda-install.sh" kubectl kubernetes-client=1.34.3
