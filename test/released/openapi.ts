/** Compares two OpenAPI documents, and lists what would break a client of the older one. */

const lowerBounds = ['minimum', 'minLength', 'minItems'];
const upperBounds = ['maximum', 'maxLength', 'maxItems'];

/** A copy with each `$ref` replaced by what it names. */
function resolved(document) {
  const follow = (_key, value) =>
    value?.$ref?.startsWith('#/components/')
      ? document.components.schemas[value.$ref.split('/').at(-1)]
      : value;
  return JSON.parse(JSON.stringify(document.paths, follow));
}

const valuesOf = (schema) => schema.enum ?? (schema.const === undefined ? undefined : [schema.const]);
const missingFrom = (list = [], wanted = []) => wanted.filter((item) => !list.includes(item));

function requestBreaks(before, now) {
  return [
    ...missingFrom(before.required, now.required).map((field) => `now requires ${field}`),
    ...(valuesOf(now) && !valuesOf(before) ? ['now accepts only listed values'] : []),
    ...lowerBounds.filter((key) => now[key] > (before[key] ?? -Infinity)).map((key) => `has a higher ${key}`),
    ...upperBounds.filter((key) => now[key] < (before[key] ?? Infinity)).map((key) => `has a lower ${key}`),
  ];
}

const responseBreaks = (before, now) =>
  missingFrom(now.required, before.required).map((field) => `may now lack ${field}`);

function schemaBreaks(before, now, at: string, side: 'request' | 'response'): string[] {
  if (!before) return [];
  if (!now) return [`${at} is gone`];
  if (before.anyOf) return before.anyOf.flatMap((form) => schemaBreaks(form, now, at, side));
  if (now.anyOf && side === 'request') {
    const attempts = now.anyOf.map((form) => schemaBreaks(before, form, at, side));
    return attempts.some((breaks) => breaks.length === 0) ? [] : attempts.flat();
  }
  const [typesBefore, typesNow] = [[before.type].flat(), [now.type].flat()];
  const otherTypes =
    side === 'request' ? missingFrom(typesNow, typesBefore) : missingFrom(typesBefore, typesNow);
  if (otherTypes.length > 0) return [`${at} was ${before.type} and is ${now.type}`];
  const own = [
    ...missingFrom(valuesOf(now) ?? valuesOf(before), valuesOf(before)).map((value) => `has lost ${value}`),
    ...(side === 'request' ? requestBreaks(before, now) : responseBreaks(before, now)),
  ];
  return [
    ...own.map((problem) => `${at} ${problem}`),
    ...schemaBreaks(before.items, now.items, `${at}[]`, side),
    ...Object.entries(before.properties ?? {}).flatMap(([name, field]) =>
      schemaBreaks(field, now.properties?.[name], `${at}.${name}`, side),
    ),
  ];
}

const bodyOf = (message) => message?.content?.['application/json']?.schema;

/** Parameters as the fields of one object, so that the rules for a request's body apply to them. */
function parametersOf({ parameters = [] }) {
  const keyOf = (parameter) => `${parameter.in}:${parameter.name}`;
  return {
    properties: Object.fromEntries(parameters.map((parameter) => [keyOf(parameter), parameter.schema])),
    required: parameters.filter(({ required }) => required).map(keyOf),
  };
}

function operationBreaks(before, now, at: string): string[] {
  if (!now) return [`${at} is gone`];
  return [
    ...schemaBreaks(parametersOf(before), parametersOf(now), `${at} parameters`, 'request'),
    ...(now.requestBody?.required && !before.requestBody?.required ? [`${at} now requires a body`] : []),
    ...schemaBreaks(bodyOf(before.requestBody), bodyOf(now.requestBody), `${at} body`, 'request'),
    ...Object.entries(before.responses).flatMap(([status, response]) =>
      schemaBreaks(bodyOf(response), bodyOf(now.responses[status]), `${at} ${status}`, 'response'),
    ),
  ];
}

export function breakingChanges(older, newer): string[] {
  const paths = resolved(newer);
  return Object.entries(resolved(older)).flatMap(([path, operations]) =>
    Object.entries(operations).flatMap(([method, operation]) =>
      operationBreaks(operation, paths[path]?.[method], `${method.toUpperCase()} ${path}`),
    ),
  );
}
