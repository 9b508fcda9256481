#!/bin/sh
# Runs Go in this folder: the one that install.sh put in .cache/go, or else the one on PATH.
set -eu
cd "$(dirname "$0")"
PATH="$(cd ../../.. && pwd)/.cache/go/bin:$PATH"
if ! command -v go >/dev/null; then
  echo "Go is missing: run test/checks/go/install.sh, or put Go 1.26 on PATH." >&2
  exit 1
fi
CGO_ENABLED=0 GOTOOLCHAIN=local exec go "$@"
