import { expect, test } from 'vitest';
import { normalizeEndpoint } from '../../cloud-client/index.ts';

test.each([
  '',
  ' \n',
  'api.ionos.com',
  '\uFEFFAPI.ionos.com/\r\n',
  '//api.ionos.com',
  'HTTPS://api.ionos.com:443',
  'api.ionos.com/cloudapi',
  'https://api.ionos.com/cloudapi/v6/',
  'https://api.ionos.com//cloudapi/V6',
  'https://api.ionos.com/cloudapi/v6/cloudapi/v6',
])('%j means the public API', (typed) => {
  expect(normalizeEndpoint(typed)).toBe('https://api.ionos.com/cloudapi/v6');
});

test.each([
  ['http://127.0.0.1:8080', 'http://127.0.0.1:8080/cloudapi/v6'],
  ['localhost:8443/ionos/', 'https://localhost:8443/ionos/cloudapi/v6'],
  ['http://[::1]:80/', 'http://[::1]/cloudapi/v6'],
])('%s keeps its scheme, port and prefix', (typed, expected) => {
  expect(normalizeEndpoint(typed)).toBe(expected);
});

test.each([
  ['ftp://host', /https or http/],
  ['https://me:hunter2@host', /user name or password/],
  ['host/cloudapi/v5', /only version supported/],
  ['host?depth=1', /query/],
  ['https:/host', /not a URL/],
  ['https//host', /not a URL/],
  ['/cloudapi/v6', /not a URL/],
  ['"host"', /not a URL/],
  ['two words', /not a URL/],
])('%s is refused with the reason, and is not quoted', (typed, reason) => {
  expect(() => normalizeEndpoint(typed)).toThrow(reason);
  expect(() => normalizeEndpoint(typed)).not.toThrow('hunter2');
});
