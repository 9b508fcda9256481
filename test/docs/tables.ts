/** The tables of the reference, each made from the code that holds its facts. */
import { pino } from 'pino';
import { parse } from 'yaml';
import { exitCodeMeanings } from '../../cli/exit.ts';
import { optionTable } from '../../driver/options/table.ts';
import { createApp } from '../../service/http/app.ts';
import { createMetrics } from '../../service/metrics.ts';
import { poolFileJsonSchema } from '../../service/template/schema.ts';
import { goReleases } from '../driver/hosts/go-releases.ts';
import { code, read, table } from './markdown.ts';

export function options(): string {
  const kinds = { string: 'text', int: 'number', bool: 'switch', stringSlice: 'list' };
  const isOurs = ({ flag }) => !goReleases.at(-1).flags.some(({ name }) => name === flag);
  const rowOf = (option) => [
    code(option.flag.replace('ionoscloud-', '')) + (isOurs(option) ? '†' : ''),
    kinds[option.type],
    option.default && option.default.length !== 0 ? code(option.default) : '',
    option.usage,
  ];
  return [...new Set(optionTable.map(({ group }) => group))]
    .map((group) => {
      const rows = optionTable.filter((option) => option.group === group).map(rowOf);
      return `### ${group}\n\n${table(['Option', 'Type', 'Default', 'Meaning'], rows)}`;
    })
    .join('\n\n');
}

const poolKeys = () => poolFileJsonSchema().definitions.pool.anyOf[0].properties;

/** A row for each key, and for the keys below it that are described. */
function keyRows(properties, prefix = ''): string[][] {
  return Object.entries(properties).flatMap(([key, { description, properties: inner, items }]) => {
    if (!description) return [];
    const below = keyRows(inner ?? items?.properties ?? {}, `${prefix}${key}${items ? '[]' : ''}.`);
    return [[code(prefix + key), description], ...below];
  });
}

export const poolFile = (): string => table(['Key', 'Meaning'], keyRows(poolKeys()));

export function join(): string {
  const variants = poolKeys().join.anyOf.map(({ properties }) => properties);
  const typesWith = (key) => variants.filter((keys) => key in keys).map(({ type }) => code(type.enum[0]));
  const rows = Object.entries(Object.assign({}, ...variants)).map(([key, { description }]) => {
    const types = typesWith(key);
    if (key === 'type') return [code(key), '', types.join(', ')];
    return [code(key), types.length < variants.length ? types.join(', ') : '', description];
  });
  const settings = Object.keys(variants[0].kubelet.properties).map(code);
  return `${table(['Key', 'Only for', 'Meaning'], rows)}\n\n\`kubelet\` takes ${settings.join(', ')}.`;
}

export async function routes(): Promise<string> {
  const token = 'the-token-of-this-test';
  const app = createApp({
    token: () => token,
    metrics: createMetrics({}),
    logger: pino({ level: 'silent' }),
  });
  const reply = await app.request('/openapi.json', { headers: { authorization: `Bearer ${token}` } });
  const fieldsOf = (schema) => {
    if (schema?.$ref) return 'A pool';
    if (schema?.oneOf) return `${code('type')} and its fields`;
    const isRequired = (field) => schema.required?.includes(field);
    return Object.keys(schema?.properties ?? {})
      .map((field) => code(isRequired(field) ? field : `${field}?`))
      .join(', ');
  };
  const rows = Object.entries((await reply.json()).paths).flatMap(([path, operations]) =>
    Object.entries(operations).map(([method, { summary, requestBody, parameters = [] }]) => {
      const ownQuery = parameters.filter(
        (one) => one.in === 'query' && !['dryRun', 'by', 'cluster'].includes(one.name),
      );
      return [
        code(`${method.toUpperCase()} ${path}`),
        fieldsOf(requestBody?.content['application/json'].schema),
        ownQuery.map(({ name }) => code(name)).join(', '),
        summary,
      ];
    }),
  );
  return table(['Route', 'Body', 'Query', 'Does'], rows);
}

export function metrics(): string {
  const rows = createMetrics({})
    .registry.getMetricsAsArray()
    .map(({ name, labelNames, help }) => [
      code(name.replace('ionos_machine_', '')),
      labelNames.map(code).join(', '),
      help,
    ]);
  return table(['Metric', 'Labels', 'Meaning'], rows);
}

export function alerts(): string {
  const rows = parse(read('deploy/monitoring/alerts.yaml'))
    .groups.flatMap(({ rules }) => rules)
    .map(({ alert, for: after, labels, annotations }) => [
      code(alert.replace('IonosMachine', '')),
      after,
      labels.severity,
      annotations.summary.replace(/\{\{ \$labels\.(\w+) \}\}/g, (_, label) => label.toUpperCase()),
    ]);
  return table(['Alert', 'After', 'Severity', 'Says'], rows);
}

export const exitCodes = (): string => table(['Code', 'Meaning'], Object.entries(exitCodeMeanings));
