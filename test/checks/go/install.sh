#!/bin/sh
# Installs Go into .cache/go, for `npm run check:go`. Another release may number gob's types differently
# from the committed vectors, hence the pin. A Go 1.26 on PATH does as well.
exec sh "$(dirname "$0")/../conda-install.sh" go go-nocgo=1.26
