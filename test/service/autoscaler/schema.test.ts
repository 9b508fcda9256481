import { readFileSync } from 'node:fs';
import protobuf from 'protobufjs';
import { expect, test } from 'vitest';

test('the embedded schema is what externalgrpc.proto compiles to', async () => {
  const source = readFileSync('service/autoscaler/externalgrpc.proto', 'utf8');
  const compiled = JSON.stringify(protobuf.parse(source, { keepCase: true }).root.toJSON());
  await expect(
    `// Generated from externalgrpc.proto, which says how.\nexport const schema: string =\n  '${compiled}';\n`,
  ).toMatchFileSnapshot('../../../service/autoscaler/schema.ts');
});
