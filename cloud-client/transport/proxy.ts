import { BlockList, isIP } from 'node:net';
import { unescape as percentDecode } from 'node:querystring';
import { badEnvironment, type Environment } from './send.ts';

export interface ProxyServer {
  protocol: string;
  host: string;
  port: number;
  auth?: { username: string; password: string };
}

/** The proxy that the variables name for a URL. axios would look only at `process.env`. */
export function proxyFor(target: URL, env: Environment): ProxyServer | undefined {
  const variable = (name: string): string => env[name]?.trim() || env[name.toLowerCase()]?.trim() || '';
  const name = target.protocol === 'https:' ? 'HTTPS_PROXY' : 'HTTP_PROXY';
  const value = variable(name);
  const exemptions = variable('NO_PROXY')
    .toLowerCase()
    .split(/[\s,]+/);
  if (value === '' || exemptions.some((entry) => exempts(entry, target))) return undefined;

  const withScheme = value.includes('://') ? value : `http://${value}`;
  // The value is not quoted, as it may hold a password.
  if (!/^https?:/i.test(withScheme) || !URL.canParse(withScheme)) {
    throw badEnvironment(`${name} is not an http or https URL such as http://proxy.example:3128`);
  }
  const url = new URL(withScheme);
  if (`${url.pathname}${url.search}${url.hash}`.includes('@')) {
    throw badEnvironment(`the password in ${name} must have its /, ? and # percent-encoded`);
  }
  const auth = { username: percentDecode(url.username), password: percentDecode(url.password) };
  return {
    protocol: url.protocol,
    host: hostOf(url),
    port: portOf(url),
    auth: url.username ? auth : undefined,
  };
}

const hostOf = (url: URL): string => url.hostname.replace(/^\[|\]$|\.$/g, '');
const portOf = (url: URL): number => Number(url.port || (url.protocol === 'https:' ? 443 : 80));

function exempts(entry: string, target: URL): boolean {
  if (entry === '*') return true;
  const host = hostOf(target);
  const [, bracketed, plain, port] = /^(?:\[(.+)\]|([^:]+))(?::(\d+))?$/.exec(entry) ?? [];
  if (port && Number(port) !== portOf(target)) return false;
  const pattern = bracketed ?? plain ?? entry;
  if (isIP(host)) return inRange(host, pattern);
  const domain = pattern.replace(/^\*?\.|\.$/g, '');
  return domain !== '' && (host === domain || host.endsWith(`.${domain}`));
}

/** `range` is an address or a CIDR block; anything else holds no address. */
function inRange(address: string, range: string): boolean {
  const [, network = '', bits] = /^([^/]+)(?:\/(\d+))?$/.exec(range) ?? [];
  if (isIP(network) !== isIP(address)) return false;
  const [family, width] = isIP(address) === 4 ? (['ipv4', 32] as const) : (['ipv6', 128] as const);
  const prefix = Number(bits ?? width);
  if (prefix > width) return false;
  const block = new BlockList();
  block.addSubnet(network, prefix, family);
  return block.check(address, family);
}
