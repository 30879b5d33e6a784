# A GPU pool. Do not add the start-up taint here: MCM would put it back after the GPU has come.
apiVersion: machine.sapcloud.io/v1alpha1
kind: MachineDeployment
metadata:
  name: gpu
  namespace: shoot--dev--vcd
spec:
  replicas: 1
  # A roll does not wait for the new GPUs. Guard the pods that use them as pdb.yaml does.
  strategy:
    type: RollingUpdate
    rollingUpdate:
      maxSurge: 1 # needs one free GPU; where there is none, swap these two
      maxUnavailable: 0
  selector:
    matchLabels:
      name: gpu
  template:
    metadata:
      labels:
        name: gpu
    spec:
      class:
        kind: MachineClass
        name: vcd-gpu
      nodeTemplate:
        metadata:
          labels:
            worker.gardener.cloud/pool: gpu
