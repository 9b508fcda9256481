/**
 * The guest's way out through a NAT gateway. IONOS's DHCP gives a private LAN neither a route nor a name server.
 * ifupdown, networkd and NetworkManager each keep routes in their own way, and each may drop a foreign one when a
 * lease changes, so a small service sets the route again every few seconds.
 */

const scriptPath = '/etc/ionos-machine/route.sh';
const unit = 'ionos-machine-route.service';
const ionosNameServers = '212.227.123.16 212.227.123.17';

/** Above the metrics of DHCP clients and of `ip route add`, so that any other default route can be added, and wins. */
const metric = 4096;

const routeScript = (gatewayIps: string[]): string => `gateways='${gatewayIps.join(' ')}'

route() { ip route replace default via "$gateway" dev "$device" metric ${metric} "$@"; }

route_within_subnet() {
  for gateway in $gateways; do
    device=$(ip -4 -o route show match "$gateway" scope link | sed -n '1s/.* dev \\([^ ]*\\).*/\\1/p')
    [ -e "/sys/class/net/$device/device" ] && route && return
  done
  return 1
}

route_on_first_nic() {
  for device in $(ip -o link show | cut -d: -f2); do
    [ -e "/sys/class/net/$device/device" ] || continue
    for gateway in $gateways; do route onlink 2> /dev/null && return; done
    return 1
  done
}

add_name_servers() {
  grep -qs '^nameserver' /etc/resolv.conf || printf 'nameserver %s\\n' ${ionosNameServers} >> /etc/resolv.conf
}

# The gateway is made after the server. A datagram makes the kernel ask for its MAC address.
wait_for_gateway() {
  for _ in $(seq 300); do
    bash -c "echo > /dev/udp/$gateway/9" 2> /dev/null
    ip neigh show "$gateway" dev "$device" | grep -q lladdr && return
    sleep 2
  done
  echo "ionos-machine: the NAT gateway $gateway did not answer within 10 minutes" >&2
}

while :; do
  add_name_servers
  if route_within_subnet; then
    [ "$1" = keep ] || wait_for_gateway
  else
    route_on_first_nic
  fi
  [ "$1" = keep ] || exit 0
  sleep 5
done
`;

const unitFile = `[Unit]
Description=Default route through the IONOS NAT gateway
After=network.target

[Service]
ExecStart=/bin/sh ${scriptPath} keep
Restart=always

[Install]
WantedBy=multi-user.target
`;

/**
 * A `bootcmd` entry, since those run before packages are installed and before any script. It does its work at the
 * first boot alone, and `write_files` has not run by then.
 */
export function routeCommand(gatewayIps: string[]): string[] {
  const files = {
    [scriptPath]: routeScript(gatewayIps),
    [`/etc/systemd/system/${unit}`]: unitFile,
    '/etc/systemd/resolved.conf.d/ionos-machine.conf': `[Resolve]\nFallbackDNS=${ionosNameServers}\n`,
  };
  const install = [
    'mkdir -p /etc/ionos-machine /etc/systemd/resolved.conf.d',
    ...Object.entries(files).map(([path, content]) => `cat > ${path} <<'END'\n${content}END`),
    // A start that blocked would wait for cloud-init, which is waiting for this command.
    'systemctl try-restart --no-block systemd-resolved.service 2> /dev/null',
    `systemctl enable --quiet ${unit}`,
    `systemctl restart --no-block ${unit}`,
    `sh ${scriptPath} once\n`,
  ];
  return ['cloud-init-per', 'instance', 'ionos-machine-route', 'sh', '-c', install.join('\n')];
}
