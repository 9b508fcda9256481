/** The autoscaler's side of the protocol, by field number, so that it shares no schema with the provider. */
import { Client, credentials } from '@grpc/grpc-js';
import protobuf from 'protobufjs';

const service = '/clusterautoscaler.cloudprovider.v1.externalgrpc.CloudProvider';

export function encode(...fields: [number, string | number | Uint8Array][]) {
  const writer = protobuf.Writer.create();
  for (const [field, value] of fields) {
    if (typeof value === 'number') writer.uint32(field << 3).int32(value);
    else writer.uint32((field << 3) | 2).bytes(Buffer.from(value));
  }
  return Buffer.from(writer.finish());
}

export function decode(bytes = Buffer.alloc(0)) {
  const reader = protobuf.Reader.create(bytes);
  const fields = new Map();
  while (reader.pos < reader.len) {
    const tag = reader.uint32();
    if (!fields.has(tag >> 3)) fields.set(tag >> 3, []);
    fields.get(tag >> 3).push(reader[['int32', 'double', 'bytes'][tag & 7]]());
  }
  const bytesAt = (field) => fields.get(field)?.at(-1);
  return {
    bytes: bytesAt,
    int: (field) => bytesAt(field) ?? 0,
    double: (field) => bytesAt(field) ?? 0,
    text: (field) => String(bytesAt(field) ?? ''),
    one: (field) => decode(bytesAt(field)),
    all: (field) => (fields.get(field) ?? []).map(decode),
  };
}

const groupFrom = (group) => ({ id: group.text(1), min: group.int(2), max: group.int(3) });

/** An id alone stands for an instance with no Node, which the autoscaler sends with the id as its name. */
function nodeFrom(node) {
  const { providerId, name } = typeof node === 'string' ? { providerId: node, name: node } : node;
  const pair = encode([1, 'example.com/key'], [2, 'value']);
  return encode([1, providerId], [2, name], [3, pair], [4, pair]);
}

export function connectAutoscaler(port: number, security = credentials.createInsecure(), options = {}) {
  const client = new Client(`127.0.0.1:${port}`, security, { 'grpc.enable_http_proxy': 0, ...options });
  const same = (bytes) => bytes;
  const call = (method, ...fields) =>
    new Promise((resolve, reject) => {
      const limit = { deadline: Date.now() + 5000 };
      client.makeUnaryRequest(`${service}/${method}`, same, same, encode(...fields), limit, (error, reply) =>
        error ? reject(error) : resolve(decode(reply)),
      );
    });
  return {
    call,
    close: () => client.close(),
    refresh: () => call('Refresh'),
    groups: async () => (await call('NodeGroups')).all(1).map(groupFrom),
    groupOf: async (node) => groupFrom((await call('NodeGroupForNode', [1, nodeFrom(node)])).one(1)).id,
    target: async (id) => (await call('NodeGroupTargetSize', [1, id])).int(1),
    increase: (id, delta) => call('NodeGroupIncreaseSize', [1, delta], [2, id]),
    decrease: (id, delta) => call('NodeGroupDecreaseTargetSize', [1, delta], [2, id]),
    deleteNodes: (id, nodes) =>
      call('NodeGroupDeleteNodes', ...nodes.map((node) => [1, nodeFrom(node)]), [2, id]),
    instances: async (id) =>
      (await call('NodeGroupNodes', [1, id])).all(1).map((instance) => {
        const status = instance.one(2);
        const info = status.one(2);
        return {
          id: instance.text(1),
          state: ['unspecified', 'running', 'creating', 'deleting'][status.int(1)],
          ...(info.text(1) && { error: { code: info.text(1), message: info.text(2), class: info.int(3) } }),
        };
      }),
    /** The bytes of the Node, from the field that an autoscaler of this minor release reads. */
    template: async (id, minor = 35) =>
      (await call('NodeGroupTemplateNodeInfo', [1, id])).bytes(minor < 35 ? 1 : 2),
  };
}
