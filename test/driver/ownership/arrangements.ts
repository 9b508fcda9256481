/** The ways in which a machine can come by its network. Each sets the scene and returns the machine's options. */

function production(cloud, { lanIsPublic = true, name = 'production' } = {}) {
  const user = cloud.outsider();
  const datacenter = user.create('/datacenters', { name, location: 'us/las' });
  const lan = user.create(`${datacenter.path}/lans`, { name: 'backbone', public: lanIsPublic });
  user.create(
    `${datacenter.path}/servers`,
    { name: 'database', cores: 1, ram: 1024 },
    {
      volumes: [{ properties: { name: 'data', type: 'HDD', size: 10, licenceType: 'LINUX' } }],
      nics: [{ properties: { name: 'database', lan: Number(lan.id) } }],
    },
  );
  return { user, datacenter, lan };
}

export const arrangements = {
  'a new datacenter and LAN': async () => ({ additionalDisks: ['SSD:10'] }),

  'a datacenter and LAN given by id': async ({ cloud }) => {
    const { datacenter, lan } = production(cloud);
    return { datacenterId: datacenter.id, lanId: lan.id, serverType: 'CUBE', labels: ['team=a'] };
  },

  "a new LAN in the user's datacenter, found by name": async ({ cloud }) => {
    production(cloud);
    return { datacenterName: 'production', additionalLans: ['backbone'] };
  },

  "a sibling machine's network": async (world) => {
    await world.create('sibling');
    return {};
  },

  'a new private LAN and NAT gateway': async () => ({
    privateLan: true,
    createNat: true,
    natRules: ['web:SNAT:TCP::::443:443'],
  }),

  "a sibling machine's private LAN and NAT gateway": async (world) => {
    const options = { privateLan: true, createNat: true };
    await world.create('sibling', options);
    return options;
  },

  "a new private LAN joined to the user's NAT gateway": async ({ cloud }) => {
    const { user, datacenter, lan } = production(cloud, { lanIsPublic: false });
    const block = user.create('/ipblocks', { name: 'egress', location: 'us/las', size: 1 });
    const gateway = user.create(`${datacenter.path}/natgateways`, {
      name: 'egress',
      publicIps: block.properties.ips,
      lans: [{ id: Number(lan.id) }],
    });
    return { datacenterId: datacenter.id, privateLan: true, natId: gateway.id };
  },
};
