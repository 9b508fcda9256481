# Runs inside the new image. It turns a bare Debian into what a cloud image with Docker and kubeadm would be, less
# whatever costs time under emulation. It sets no hostname, user or route: those are for the user data to set.

write() {
  mkdir -p "$(dirname "$1")"
  cat >"$1"
}

depmod "$(ls /lib/modules)"
echo image >/etc/hostname
echo '127.0.0.1 localhost' >/etc/hosts
rm -f /etc/ssh/ssh_host_*

# No name server and no package mirror, so that look-ups fail at once and the hosts' `apt-get update` passes.
: >/etc/resolv.conf
: >/etc/apt/sources.list
sed -i 's/^hosts:.*/hosts: files/' /etc/nsswitch.conf

write /etc/cloud/cloud.cfg.d/99-guest.cfg <<'END'
datasource_list: [NoCloud]
ssh_genkeytypes: [ed25519]
disable_root: false
# Of Debian's modules, in Debian's order, those that the driver's user data needs. Each stage takes many seconds to
# start, so the config stage is left out and its one module runs in the final stage.
cloud_init_modules: [bootcmd, write-files, set_hostname, update_hostname, update_etc_hosts, users-groups, ssh]
cloud_final_modules: [runcmd, scripts-per-boot, scripts-per-instance, scripts-user, final-message]
system_info:
  network: {renderers: [networkd]}
END

# The hosts' provisioners start /usr/bin/dockerd, where Docker's own packages put it.
ln -s /usr/sbin/dockerd /usr/bin/dockerd

# The unit that Kubernetes' own packages install, with the files that kubeadm writes for it.
write /etc/systemd/system/kubelet.service <<'END'
[Unit]
Wants=network-online.target
After=network-online.target containerd.service
ConditionPathExists=/var/lib/kubelet/config.yaml

[Service]
EnvironmentFile=/var/lib/kubelet/kubeadm-flags.env
ExecStart=/usr/bin/kubelet --config=/var/lib/kubelet/config.yaml --kubeconfig=/etc/kubernetes/kubelet.conf \
  --bootstrap-kubeconfig=/etc/kubernetes/bootstrap-kubelet.conf $KUBELET_KUBEADM_ARGS
Restart=always

[Install]
WantedBy=multi-user.target
END
echo 'net.ipv4.ip_forward = 1' >/etc/sysctl.d/kubernetes.conf
# A Node is not Ready until its runtime has a pod network. No pod runs here, so any will do.
write /etc/cni/net.d/10-pods.conflist <<'END'
{ "cniVersion": "1.0.0", "name": "pods", "plugins": [{ "type": "loopback" }] }
END

# An emulated processor that shares a core can take longer than systemd allows by default.
write /etc/systemd/system.conf.d/slow.conf <<'END'
[Manager]
DefaultTimeoutStartSec=15min
DefaultDeviceTimeoutSec=15min
END

# The rest shortens the boot.
write /etc/systemd/journald.conf.d/slow.conf <<'END'
[Journal]
Storage=volatile
ReadKMsg=no
END
printf '%s\n' virtio_pci virtio_blk virtio_net virtio_rng >/etc/modules
write /etc/systemd/system/systemd-udev-trigger.service.d/net.conf <<'END'
[Service]
ExecStart=
ExecStart=udevadm trigger --action=add --subsystem-match=net
END
find /lib/udev/rules.d -name '*.rules' ! -name '80-net-setup-link.*' ! -name '99-systemd.*' -delete
find /lib/systemd/system-generators -type f ! -name cloud-init-generator -delete

systemctl --quiet enable systemd-networkd kubelet
# Docker starts containerd, and is itself started by the first use of its socket.
systemctl --quiet disable docker.service containerd.service e2scrub_reap.service systemd-pstore.service \
  systemd-network-generator.service
systemctl --quiet mask cloud-config.service getty.target timers.target \
  systemd-logind.service systemd-binfmt.service modprobe@.service \
  systemd-journal-flush.service systemd-random-seed.service systemd-sysusers.service systemd-update-utmp.service \
  systemd-update-utmp-runlevel.service systemd-tmpfiles-setup-dev.service kmod-static-nodes.service \
  dev-hugepages.mount dev-mqueue.mount sys-kernel-debug.mount sys-kernel-tracing.mount sys-kernel-config.mount \
  sys-fs-fuse-connections.mount proc-sys-fs-binfmt_misc.automount
