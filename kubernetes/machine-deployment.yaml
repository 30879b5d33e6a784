# A worker pool, shaped as Gardener makes one for each pool and zone.
# Change `replicas` to scale it, or the name of the class to roll it.
apiVersion: machine.sapcloud.io/v1alpha1
kind: MachineDeployment
metadata:
  name: workers
  namespace: shoot--dev--vcd
spec:
  replicas: 3
  strategy:
    type: RollingUpdate
    rollingUpdate:
      maxSurge: 1
      maxUnavailable: 0
  selector:
    matchLabels:
      name: workers
  template:
    metadata:
      labels:
        name: workers # MCM finds the Machines of one pool by this label
    spec:
      class:
        kind: MachineClass
        name: vcd-small
      # Labels, annotations and taints that MCM keeps on each Node.
      nodeTemplate:
        metadata:
          labels:
            worker.gardener.cloud/pool: workers
