# yaml-language-server: $schema=machine-class.schema.json
# A class that asks for more than machine-class.yaml does. These values fit the sandbox's simulated VCD.
apiVersion: machine.sapcloud.io/v1alpha1
kind: MachineClass
metadata:
  name: vcd-full
  namespace: shoot--dev--vcd
provider: VCD
secretRef:
  name: vcd
  namespace: shoot--dev--vcd
providerSpec:
  cluster: dev
  vAppName: dev
  catalogName: images
  vAppTemplateName: ubuntu-24.04

  sizingPolicy: medium # fixes CPUs and memory, so vCPU and ram are left out
  placementPolicy: Room A
  antiAffinity: preferred

  disk: 50Gi
  firmware: efi # default: the template's
  dataDisks: # unformatted; they die with the VM
    - size: 200Gi
      storagePolicy: fast

  networkName: nodes
  ipMode: DHCP
  additionalNetworks:
    - networkName: storage
      ipMode: POOL

  guest:
    network: networkd # always write files for systemd-networkd; by default only if the image needs them
    proxy:
      httpProxy: http://proxy.example.com:3128
      noProxy: [10.20.0.0/16, 100.64.0.0/10, .cluster.local] # nodes, pods and services
    cloudConfig:
      timezone: Etc/UTC

  extraConfig:
    guestinfo.environment: test
  metadata:
    cost-centre: "4711"

nodeTemplate:
  capacity:
    cpu: "4"
    gpu: "0"
    memory: 8Gi
  instanceType: vcd-full
  region: region-1
  zone: zone-a
