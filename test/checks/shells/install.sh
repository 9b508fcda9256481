#!/bin/sh
# Installs conda-forge's zsh, fish and OpenSSH into .cache/shells, for `npm run check:shells`. It needs no root.
exec sh "$(dirname "$0")/../conda-install.sh" shells zsh fish openssh
