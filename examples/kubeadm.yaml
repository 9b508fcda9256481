# yaml-language-server: $schema=../schema/pool.schema.json
# It has no size, so an autoscaler may grow it from zero. The image, or machine.cloudInit, must bring kubeadm,
# a kubelet and a container runtime.
name: batch
max: 20
machine:
  location: de/fra
  cores: 8
  ram: 16384
join:
  type: kubeadm
  endpoint: control-plane.example.com:6443
  tokenEnv: JOIN_TOKEN
  caCertHashes: ["sha256:0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"]
  labels:
    example.com/workload: batch
  taints: ["example.com/workload=batch:NoSchedule"]
  kubelet:
    maxPods: 60
    systemReserved: { cpu: 500m, memory: 1Gi }
