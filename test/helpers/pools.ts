import { startPools as start } from '../../service/pools/index.ts';

/** The engine, with a short way to make each request. */
export async function startPools(options) {
  const pools = await start(options);
  const ask = (name, request, { dryRun, by, unattended, ...fields } = {}) =>
    pools.request(name, { ...request, ...fields }, { dryRun, by, unattended });
  return {
    ...pools,
    apply: (template, given) => ask(template.name, { type: 'apply', template }, given),
    setSize: (name, size, given) => ask(name, { type: 'scale', size }, given),
    changeSize: (name, delta, given) => ask(name, { type: 'resize', delta }, given),
    cancelUnfulfilled: (name, count, given) => ask(name, { type: 'cancel', count }, given),
    removeNodes: (name, nodes, given) => ask(name, { type: 'removeNodes', nodes }, given),
    replaceNode: (name, node, given) => ask(name, { type: 'replaceNode', node }, given),
    protectNode: (name, node, protect, given) =>
      ask(name, { type: 'protectNode', node, protected: protect }, given),
    setPower: (name, power, given) => ask(name, { type: 'power', power }, given),
    roll: (name, given) => ask(name, { type: 'roll' }, given),
    remove: (name, given) => ask(name, { type: 'remove' }, given),
  };
}
