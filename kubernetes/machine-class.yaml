# yaml-language-server: $schema=machine-class.schema.json
# What kind of VM a Machine gets. These values fit the sandbox's simulated VCD.
# To change live machines, make a class with a new name and point the MachineDeployment at it.
apiVersion: machine.sapcloud.io/v1alpha1
kind: MachineClass
metadata:
  name: vcd-small
  namespace: shoot--dev--vcd
provider: VCD
secretRef:
  name: vcd
  namespace: shoot--dev--vcd
providerSpec:
  # Together with the namespace, this names the owner of a VM. Give each cluster its own, and its own vAppName.
  cluster: dev
  # The vApp that the VMs share, made when first needed. VMware's cloud controller and CSI driver
  # require one. Leave it out to give each machine a vApp of its own.
  vAppName: dev
  # vdc: workers # default: the Secret's

  catalogName: images
  vAppTemplateName: ubuntu-24.04
  # catalogOrg: provider # the owner of a catalog that another org shares with yours

  vCPU: 4 # virtual CPUs
  ram: 8Gi # a quantity, or a bare number of MiB
  disk: 50 # the root disk: a bare number of GiB, or a quantity; no smaller than the template's
  storagePolicy: standard

  networkName: nodes # an org VDC network
  ipMode: POOL # POOL: an address from the network's static pool; or DHCP
  networkAdapterType: VMXNET3

  # Both are written to the VM's metadata.
  zone: zone-a
  workerPoolName: workers # default: the MachineDeployment's name

  # publicKey: ssh-ed25519 AAAA... you@example.com # for SSH into the guest

# What the cluster autoscaler assumes of a node while the pool has none. Keep it in step with the
# sizes above; MCM wants every one of these keys.
nodeTemplate:
  capacity:
    cpu: "4"
    gpu: "0"
    memory: 8Gi
  instanceType: vcd-small
  region: region-1
  zone: zone-a
