#!/bin/sh
# Installs QEMU, and builds the Debian image that `npm run check:guest` boots into .cache/guest.
# It needs root on an x86-64 Debian or Ubuntu, current package lists (`apt-get update`) and micromamba.
set -eu

here="$(cd "$(dirname "$0")" && pwd)"
cache="$(cd "$here/../../.." && pwd)/.cache"
target="$cache/guest"

for program in qemu-system-x86_64 qemu-img mmdebstrap mke2fs mformat nc ssh; do
  command -v "$program" >/dev/null && continue
  DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends \
    qemu-system-x86 qemu-utils mmdebstrap debian-archive-keyring e2fsprogs mtools netcat-openbsd openssh-client
  break
done
sh "$here/../go/install.sh"
sh "$here/../kubernetes/install.sh"

# The image is built again when its recipe changes.
recipe=$(cat "$here/install.sh" "$here/customize.sh" "$here/../kubernetes/install.sh" | sha256sum)
[ "$(cat "$target/.complete" 2>/dev/null)" = "$recipe" ] && exit 0

rm -rf "$target"
mkdir -p "$target"
root="$target/root"
# The kernel has NVMe and ext4 built in, so it needs no initramfs. Installing its package would build one.
# shellcheck disable=SC2016
mmdebstrap --quiet --variant=apt \
  --include=systemd-sysv,udev,dbus,kmod,e2fsprogs,iproute2,openssh-server,sudo,curl,cloud-init,docker.io \
  --dpkgopt=force-unsafe-io --dpkgopt='path-exclude=/usr/share/doc/*' --dpkgopt='path-exclude=/usr/share/man/*' \
  --dpkgopt='path-exclude=/usr/share/locale/*' --aptopt='Acquire::Retries "3"' \
  --customize-hook='cd "$1/boot" && export APT_CONFIG="$MMDEBSTRAP_APT_CONFIG" &&
    apt-get download -qq $(apt-cache depends linux-image-cloud-amd64 | sed -n "s/.*Depends: //p")' \
  bookworm "$root" 'deb http://deb.debian.org/debian bookworm main'

dpkg --fsys-tarfile "$root"/boot/linux-image-*.deb | tar -x --keep-directory-symlink -C "$root"
rm "$root"/boot/linux-image-*.deb
mv "$root"/boot/vmlinuz-* "$target/vmlinuz"
cp "$cache/kubernetes/bin/kubeadm" "$cache/kubernetes/bin/kubelet" "$root/usr/bin/"
chroot "$root" /bin/sh -eu <"$here/customize.sh"

mke2fs -q -t ext4 -d "$root" "$target/disk.raw" 8G
rm -rf "$root"
echo "$recipe" >"$target/.complete"
