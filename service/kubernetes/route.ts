/** The connections to the API server: direct, or through the kubeconfig's `proxy-url`. */
import { Agent, type AgentOptions } from 'node:https';
import { unescape as percentDecode } from 'node:querystring';
import type { AxiosRequestConfig } from 'axios';
import type { ClusterAccess } from './access.ts';
import type { Credential } from './credentials.ts';

export type Route = Pick<AxiosRequestConfig, 'httpsAgent' | 'proxy'>;

export async function createRoute({ tls, proxy }: ClusterAccess, { cert, key }: Credential): Promise<Route> {
  const options: AgentOptions = { ...tls, cert, key, keepAlive: true, timeout: 30_000 };
  // `false` also turns off the environment's proxy, which is for the IONOS API.
  if (!proxy) return { httpsAgent: new Agent(options), proxy: false };
  if (proxy.protocol === 'socks5:') {
    const { SocksProxyAgent } = await import('socks-proxy-agent');
    // kubectl has the proxy resolve the server's name, which this library calls socks5h.
    return {
      httpsAgent: new SocksProxyAgent(proxy.href.replace('socks5', 'socks5h'), options),
      proxy: false,
    };
  }
  const { protocol, hostname, port, username, password } = proxy;
  return {
    httpsAgent: new Agent(options),
    proxy: {
      protocol,
      host: hostname.replace(/^\[|\]$/g, ''),
      port: Number(port || (protocol === 'https:' ? 443 : 80)),
      auth: username ? { username: percentDecode(username), password: percentDecode(password) } : undefined,
    },
  };
}
