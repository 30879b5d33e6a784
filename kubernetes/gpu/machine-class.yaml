# The class of a GPU pool. These values fit the sandbox's simulated VCD.
# ../machine-class.yaml explains the keys that every class has.
apiVersion: machine.sapcloud.io/v1alpha1
kind: MachineClass
metadata:
  name: vcd-gpu
  namespace: shoot--dev--vcd
provider: VCD
secretRef:
  name: vcd
  namespace: shoot--dev--vcd
providerSpec:
  cluster: dev
  vAppName: dev

  # Either key makes this a GPU pool, whose shoot gets the GPU operator and GPU metrics.
  vGPU: gpu
  vGpuId: a100-40c # a vGPU policy of the VDC, by name or ID; default: its only one. It also picks a MIG slice.

  catalogName: images
  vAppTemplateName: ubuntu-24.04
  firmware: efi # a large vGPU needs it, and Ubuntu's image boots both ways
  vCPU: 8
  ram: 32Gi
  disk: 100
  storagePolicy: standard
  networkName: nodes
  ipMode: POOL
  networkAdapterType: VMXNET3
  zone: zone-a

nodeTemplate:
  capacity:
    cpu: "8"
    gpu: "1" # without it, the autoscaler never scales this pool from zero for a GPU pod
    memory: 32Gi
  instanceType: vcd-gpu
  region: region-1
  zone: zone-a
