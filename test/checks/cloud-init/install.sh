#!/bin/sh
# Unpacks Debian's cloud-init and the Python modules it imports into .cache/cloud-init, for
# `npm run check:cloud-init`. Nothing is installed, so no service is enabled and root is not needed.
# It needs /usr/bin/python3 and current package lists (`apt-get update`).
set -eu

target="$(cd "$(dirname "$0")/../../.." && pwd)/.cache/cloud-init"
if [ ! -x /usr/bin/python3 ]; then
  echo "/usr/bin/python3 is missing: run 'apt-get install python3'" >&2
  exit 1
fi
[ -d "$target" ] && exit 0

rm -rf "$target.partial"
mkdir -p "$target.partial"
cd "$target.partial"
modules=$(apt-cache depends --recurse --important cloud-init | grep '^python3-' | grep -v '^python3-minimal$')
# shellcheck disable=SC2086
apt-get download -qq cloud-init $modules
for package in ./*.deb; do
  dpkg -x "$package" .
  rm "$package"
done
mv "$target.partial" "$target"
