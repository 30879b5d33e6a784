# yaml-language-server: $schema=machine-class.schema.json
# A class whose VMs join a kubeadm cluster by themselves, from a stock cloud image.
# These values fit the sandbox's simulated VCD. docs/join.md has the rest.
apiVersion: machine.sapcloud.io/v1alpha1
kind: MachineClass
metadata:
  name: vcd-kubeadm
  namespace: shoot--dev--vcd
provider: VCD
secretRef:
  name: vcd # It needs no userData.
  namespace: shoot--dev--vcd
providerSpec:
  # Together with the namespace, this names the owner of a VM. Give each cluster its own, and its own vAppName.
  cluster: dev
  vAppName: dev

  catalogName: images
  vAppTemplateName: ubuntu-24.04
  vCPU: 4
  ram: 8Gi
  disk: 50
  networkName: nodes
  # publicKey: ssh-ed25519 AAAA... you@example.com # for SSH into the guest

  join:
    method: kubeadm
    # endpoint: api.example.com:6443 # default: that in the ConfigMap kube-public/cluster-info
    # version: v1.34.3 # default: the cluster's
    # mirror: https://mirror.example.com/files # for a site without internet

# What the cluster autoscaler assumes of a node while the pool has none. The region and
# the zone also become the Node's labels topology.kubernetes.io/region and zone.
nodeTemplate:
  capacity:
    cpu: "4"
    gpu: "0"
    memory: 8Gi
  instanceType: vcd-kubeadm
  region: region-1
  zone: zone-a
