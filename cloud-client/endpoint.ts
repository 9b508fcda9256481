const defaultEndpoint = 'https://api.ionos.com/cloudapi/v6';

/**
 * The API's base URL, from an endpoint as people type it.
 * Errors do not quote the text, which may hold a password or be a token pasted in the wrong field.
 */
export function normalizeEndpoint(text: string): string {
  const typed = text.trim();
  if (typed === '') return defaultEndpoint;
  const withScheme = typed.includes('://') ? typed : `https://${typed.replace(/^\/\//, '')}`;
  const mistyped = /[\s"'\\]|^(https?(:\/?|\/\/)|\/)[^/]/i.test(typed);
  if (mistyped || !URL.canParse(withScheme)) throw invalid('is not a URL');

  const url = new URL(withScheme);
  if (url.protocol !== 'https:' && url.protocol !== 'http:') throw invalid('must use https or http');
  if (url.username || url.password) throw invalid('must not hold a user name or password');
  if (url.search || url.hash) throw invalid('must not have a query or a fragment');

  const path = url.pathname.replace(/\/+/g, '/').replace(/\/$/, '');
  const prefix = path.replace(/(\/cloudapi(\/v6)?)+$/i, '');
  if (/\/cloudapi\//i.test(prefix)) throw invalid('must end in /cloudapi/v6, the only version supported');
  return `${url.origin}${prefix}/cloudapi/v6`;
}

/** What a normalized endpoint shares with IONOS's other APIs, such as `/billing`. It never names another host. */
export function apiRootOf(endpoint: string): string {
  return endpoint.replace(/\/cloudapi\/v6$/, '');
}

function invalid(problem: string): Error {
  return new Error(`The IONOS API endpoint ${problem}; it should look like ${defaultEndpoint}`);
}
