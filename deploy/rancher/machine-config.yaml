# A cloud credential and a machine config, for a machine pool of an RKE2 or K3s cluster.
apiVersion: v1
kind: Secret
metadata:
  name: ionos
  namespace: cattle-global-data
  annotations:
    provisioning.cattle.io/driver: ionoscloud
stringData:
  ionoscloudcredentialConfig-token: REPLACE-WITH-YOUR-TOKEN
  # IONOS's UI extension fails when one of the four keys is missing. Empty ones are not used.
  ionoscloudcredentialConfig-username: ""
  ionoscloudcredentialConfig-password: ""
  ionoscloudcredentialConfig-endpoint: ""
---
apiVersion: rke-machine-config.cattle.io/v1
kind: IonoscloudConfig
metadata:
  name: workers
  namespace: fleet-default
# The driver's options stand at the top level, and numbers are strings.
location: de/fra
datacenterName: my-cluster
lanName: my-cluster
image: ubuntu:latest
cores: "4"
ram: "8192"
diskType: SSD
diskSize: "100"
nicDhcp: true
labels:
  - cluster=mycluster
appendRkeCloudInit: true
cloudInit: |
  #cloud-config
  packages:
    - open-iscsi
