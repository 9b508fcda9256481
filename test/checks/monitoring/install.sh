#!/bin/sh
# Unpacks Debian's Prometheus and promtool into .cache/monitoring, for `npm run check:monitoring`.
# The packages are not installed, since that would start Prometheus as a service. It needs no root.
set -eu

target="$(cd "$(dirname "$0")/../../.." && pwd)/.cache/monitoring"
[ -x "$target/usr/bin/promtool" ] && [ -f "$target/.complete" ] && exit 0

rm -rf "$target"
mkdir -p "$target"
cd "$target"
unpack() {
  apt-get download -qq "$1"
  dpkg-deb --extract "$1"_*.deb .
  rm "$1"_*.deb
}
unpack prometheus
# After Debian 12, promtool is a package of its own.
[ -x usr/bin/promtool ] || unpack promtool
touch .complete
