# yaml-language-server: $schema=../schema/pool.schema.json
name: edge
max: 5
size: 1
machine:
  location: de/fra
  serverType: CUBE
  template: Basic Cube XS
join:
  type: k3s
  endpoint: k3s.example.com
  tokenEnv: JOIN_TOKEN
  version: v1.34.1+k3s1
---
name: apps
max: 5
size: 1
machine:
  location: de/fra
  serverType: VCPU
  ram: 4096
join:
  type: rke2
  endpoint: rke2.example.com
  tokenEnv: JOIN_TOKEN
  version: v1.34.1+rke2r1
  kubelet:
    evictionHard: { memory.available: 500Mi }
