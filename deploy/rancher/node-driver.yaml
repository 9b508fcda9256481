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
    passwordFields: imagePassword,sshKeyPath
    # The field holds the private key itself. Rancher mounts it in the job, and gives the driver that file's path.
    nodedriver.cattle.io/file-to-field-aliases: sshKeyPath:sshKeyPath
    # Rancher replaces these hints with the aliased fields' when it installs the driver: apply this file again then.
    io.cattle.nodedriver/ui-field-hints: '{"cloudInit":{"type":"multiline"},"sshKeyPath":{"type":"multiline"}}'
spec:
  displayName: ionoscloud
  description: IONOS Cloud
  active: true
  builtin: false
  addCloudCredential: true
  # Where you serve the archive. Keep its file name: Rancher reads the driver's name from it.
  url: https://downloads.example.com/docker-machine-driver-ionoscloud_0.3.0_linux_amd64.tar.gz
  # The first word of the archive's .sha256 file.
  checksum: REPLACE-WITH-THE-SHA-256
