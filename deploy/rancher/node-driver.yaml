# Registers the driver with Rancher. Set url and checksum, then apply it to Rancher's local cluster.
apiVersion: management.cattle.io/v3
kind: NodeDriver
metadata:
  # Flags, credential keys and the machine config's kind all derive from this name.
  name: ionoscloud
  annotations:
    # Rancher does not trim these lists: no spaces.
    privateCredentialFields: token,username,password,endpoint
    optionalCredentialFields: token,username,password,endpoint
    passwordFields: imagePassword
spec:
  displayName: ionoscloud
  description: IONOS Cloud
  active: true
  builtin: false
  addCloudCredential: true
  # Where you serve the archive. Keep its file name: Rancher reads the driver's name from it.
  url: https://downloads.example.com/docker-machine-driver-ionoscloud_0.1.0_linux_amd64.tar.gz
  # The first word of the archive's .sha256 file.
  checksum: REPLACE-WITH-THE-SHA-256
