#!/bin/sh
# Installs conda-forge's kubectl into .cache/kubectl. `npm run check:autoscaler` needs test/kubernetes/install.sh too.
exec sh "$(dirname "$0")/../support/conda-install.sh" kubectl kubernetes-client=1.34.3
