apiVersion: v1
items:
- apiVersion: machine.sapcloud.io/v1alpha1
  kind: MachineClass
  metadata:
    annotations:
      vcd.gardener.cloud/affinity-rules: '{"version":1,"rules":[{"vdcID":"0fa498db-6c34-456c-8df9-de05fb02d17d","name":"a-worker-pool-whose-name-is-longer-than-the-sixty-characters-49adebfaa6e3a44a"}]}'
      vcd.gardener.cloud/standbys: '{"version":1,"vms":[{"version":1,"machine":"standby-9kjp5k5ptn","host":"https://127.0.0.1:41047","org":"acme","vdc":"workers","vdcID":"0fa498db-6c34-456c-8df9-de05fb02d17d","vApp":"Hà
        Nội","cluster":"dev","user":"gardener","userID":"0319dd3b-9680-428a-8e16-ae79898c1d24","shared":true,"time":"2026-12-29T10:15:50Z","shape":"v1:5499cd3dadebfc53"}]}'
      vcd.gardener.cloud/vapps: '{"version":1,"vApps":[{"host":"https://127.0.0.1:41047","org":"acme","vdc":"workers","vdcID":"0fa498db-6c34-456c-8df9-de05fb02d17d","vApp":"Hà
        Nội","cluster":"dev","user":"gardener","userID":"0319dd3b-9680-428a-8e16-ae79898c1d24"}]}'
    creationTimestamp: "2026-12-29T10:15:44Z"
    finalizers:
    - machine.sapcloud.io/machine-controller-manager
    - vcd.gardener.cloud/cleanup
    - vcd.gardener.cloud/affinity
    - vcd.gardener.cloud/standby
    generation: 3
    name: full
    namespace: shoot--dev--vcd
    resourceVersion: "554"
    uid: aa828bc6-f73b-4ae0-acb2-cce9c4aff5ee
  nodeTemplate:
    capacity:
      cpu: "4"
      gpu: "0"
      memory: 8Gi
    instanceType: vcd-small
    region: region-1
    zone: zone-a
  provider: VCD
  providerSpec:
    additionalNetworks:
    - storage
    antiAffinity: preferred
    catalogName: images
    cluster: dev
    dataDisks:
    - size: 200Gi
      storagePolicy: fast
    - size: 20
    disk: 50
    guest:
      channel: ovf
    ipMode: DHCP
    networkAdapterType: VMXNET3
    networkName: nodes
    placementPolicy: Room A
    sizingPolicy: medium
    standby: 1
    storagePolicy: standard
    vAppName: Hà Nội
    vAppTemplateName: ubuntu-24.04
    workerPoolName: a-worker-pool-whose-name-is-longer-than-the-sixty-characters-of-a-rule
    zone: zone-a
  secretRef:
    name: vcd
    namespace: shoot--dev--vcd
- apiVersion: machine.sapcloud.io/v1alpha1
  kind: MachineClass
  metadata:
    annotations:
      vcd.gardener.cloud/vapps: '{"version":1,"vApps":[{"host":"https://127.0.0.1:41047","org":"acme","vdc":"workers","vdcID":"0fa498db-6c34-456c-8df9-de05fb02d17d","vApp":"dev","cluster":"dev","user":"gardener","userID":"0319dd3b-9680-428a-8e16-ae79898c1d24"}]}'
    creationTimestamp: "2026-12-29T10:15:57Z"
    finalizers:
    - machine.sapcloud.io/machine-controller-manager
    - vcd.gardener.cloud/cleanup
    generation: 1
    name: gpu
    namespace: shoot--dev--vcd
    resourceVersion: "645"
    uid: 66eff330-d245-4458-b854-9368eba74341
  nodeTemplate:
    capacity:
      cpu: "4"
      gpu: "1"
      memory: 8Gi
    instanceType: vcd-small
    region: region-1
    zone: zone-a
  provider: VCD
  providerSpec:
    catalogName: images
    cluster: dev
    disk: 50
    ipMode: POOL
    networkAdapterType: VMXNET3
    networkName: nodes
    ram: 8Gi
    storagePolicy: standard
    vAppName: dev
    vAppTemplateName: ubuntu-24.04
    vCPU: 4
    vGPU: gpu
    workerPoolName: workers
    zone: zone-a
  secretRef:
    name: vcd
    namespace: shoot--dev--vcd
- apiVersion: machine.sapcloud.io/v1alpha1
  kind: MachineClass
  metadata:
    annotations:
      vcd.gardener.cloud/standbys: '{"version":1,"vms":[{"version":1,"machine":"standby-qpj4xtn7vw","host":"https://127.0.0.1:41047","org":"acme","vdc":"workers","vdcID":"0fa498db-6c34-456c-8df9-de05fb02d17d","vApp":"dev","cluster":"dev","user":"gardener","userID":"0319dd3b-9680-428a-8e16-ae79898c1d24","shared":true,"time":"2026-12-29T10:16:25Z","shape":"v1:0c632f1ccc5d52f0"}]}'
      vcd.gardener.cloud/vapps: '{"version":1,"vApps":[{"host":"https://127.0.0.1:41047","org":"acme","vdc":"workers","vdcID":"0fa498db-6c34-456c-8df9-de05fb02d17d","vApp":"dev","cluster":"dev","user":"gardener","userID":"0319dd3b-9680-428a-8e16-ae79898c1d24"}]}'
    creationTimestamp: "2026-12-29T10:16:25Z"
    finalizers:
    - vcd.gardener.cloud/cleanup
    - vcd.gardener.cloud/standby
    generation: 1
    name: growing
    namespace: shoot--dev--vcd
    resourceVersion: "977"
    uid: d23d535c-8ebf-4177-ab17-deb66127e899
  nodeTemplate:
    capacity:
      cpu: "4"
      gpu: "0"
      memory: 8Gi
    instanceType: vcd-small
    region: region-1
    zone: zone-a
  provider: VCD
  providerSpec:
    catalogName: images
    cluster: dev
    disk: 50
    ipMode: POOL
    networkAdapterType: VMXNET3
    networkName: nodes
    ram: 8Gi
    standby: 1
    storagePolicy: standard
    vAppName: dev
    vAppTemplateName: ubuntu-24.04
    vCPU: 4
    workerPoolName: workers
    zone: zone-a
  secretRef:
    name: vcd
    namespace: shoot--dev--vcd
- apiVersion: machine.sapcloud.io/v1alpha1
  kind: MachineClass
  metadata:
    annotations:
      vcd.gardener.cloud/vapps: '{"version":1,"vApps":[{"host":"https://127.0.0.1:41047","org":"acme","vdc":"workers","vdcID":"0fa498db-6c34-456c-8df9-de05fb02d17d","vApp":"dev","cluster":"dev","user":"gardener","userID":"0319dd3b-9680-428a-8e16-ae79898c1d24"}]}'
    creationTimestamp: "2026-12-29T10:16:20Z"
    finalizers:
    - machine.sapcloud.io/machine-controller-manager
    - vcd.gardener.cloud/cleanup
    generation: 1
    name: ignition
    namespace: shoot--dev--vcd
    resourceVersion: "933"
    uid: d5d4bef9-5914-416d-9606-2053a317e3df
  nodeTemplate:
    capacity:
      cpu: "4"
      gpu: "0"
      memory: 8Gi
    instanceType: vcd-small
    region: region-1
    zone: zone-a
  provider: VCD
  providerSpec:
    catalogName: images
    cluster: dev
    disk: 50
    ipMode: POOL
    networkAdapterType: VMXNET3
    networkName: nodes
    ram: 8Gi
    storagePolicy: standard
    vAppName: dev
    vAppTemplateName: ubuntu-24.04
    vCPU: 4
    workerPoolName: workers
    zone: zone-a
  secretRef:
    name: ignition
    namespace: shoot--dev--vcd
- apiVersion: machine.sapcloud.io/v1alpha1
  kind: MachineClass
  metadata:
    creationTimestamp: "2026-12-29T10:15:35Z"
    finalizers:
    - machine.sapcloud.io/machine-controller-manager
    generation: 1
    name: own
    namespace: shoot--dev--vcd
    resourceVersion: "419"
    uid: 5d5e68aa-e1cc-4b87-a1d2-81134d59697b
  nodeTemplate:
    capacity:
      cpu: "4"
      gpu: "0"
      memory: 8Gi
    instanceType: vcd-small
    region: region-1
    zone: zone-a
  provider: VCD
  providerSpec:
    catalogName: images
    cluster: dev
    disk: 50
    ipMode: POOL
    metadata:
      cost-centre: "4711"
    networkAdapterType: VMXNET3
    networkName: nodes
    ram: 8Gi
    storagePolicy: standard
    vAppTemplateName: ubuntu-24.04
    vCPU: 4
    workerPoolName: workers
    zone: zone-a
  secretRef:
    name: vcd
    namespace: shoot--dev--vcd
- apiVersion: machine.sapcloud.io/v1alpha1
  kind: MachineClass
  metadata:
    annotations:
      vcd.gardener.cloud/affinity-rules: '{"version":1,"rules":[{"vdcID":"0fa498db-6c34-456c-8df9-de05fb02d17d","name":"plain-287b33aaaab1d108"}]}'
      vcd.gardener.cloud/vapps: '{"version":1,"vApps":[{"host":"https://127.0.0.1:41047","org":"acme","vdc":"workers","vdcID":"0fa498db-6c34-456c-8df9-de05fb02d17d","vApp":"operators","cluster":"dev","user":"gardener","userID":"0319dd3b-9680-428a-8e16-ae79898c1d24"}]}'
    creationTimestamp: "2026-12-29T10:15:51Z"
    finalizers:
    - machine.sapcloud.io/machine-controller-manager
    - vcd.gardener.cloud/cleanup
    - vcd.gardener.cloud/affinity
    generation: 1
    name: plain
    namespace: shoot--dev--vcd
    resourceVersion: "614"
    uid: 9cd872e1-d2d9-44ab-8ccc-51f07130ecfd
  nodeTemplate:
    capacity:
      cpu: "4"
      gpu: "0"
      memory: 8Gi
    instanceType: vcd-small
    region: region-1
    zone: zone-a
  provider: VCD
  providerSpec:
    antiAffinity: required
    catalogName: images
    cluster: dev
    ipMode: POOL
    networkAdapterType: VMXNET3
    networkName: nodes
    vAppTemplateName: ubuntu-24.04
    zone: zone-a
  secretRef:
    name: vcd
    namespace: shoot--dev--vcd
- apiVersion: machine.sapcloud.io/v1alpha1
  kind: MachineClass
  metadata:
    annotations:
      vcd.gardener.cloud/standbys: '{"version":1,"vms":[{"version":1,"machine":"standby-2jfhm95z7d","host":"https://127.0.0.1:41047","org":"acme","vdc":"workers","vdcID":"0fa498db-6c34-456c-8df9-de05fb02d17d","vApp":"dev","cluster":"dev","user":"gardener","userID":"0319dd3b-9680-428a-8e16-ae79898c1d24","shared":true,"time":"2026-12-29T10:16:23Z","shape":"v1:0c632f1ccc5d52f0"}]}'
      vcd.gardener.cloud/vapps: '{"version":1,"vApps":[{"host":"https://127.0.0.1:41047","org":"acme","vdc":"workers","vdcID":"0fa498db-6c34-456c-8df9-de05fb02d17d","vApp":"dev","cluster":"dev","user":"gardener","userID":"0319dd3b-9680-428a-8e16-ae79898c1d24"}]}'
    creationTimestamp: "2026-12-29T10:16:23Z"
    finalizers:
    - vcd.gardener.cloud/cleanup
    - vcd.gardener.cloud/standby
    generation: 2
    name: shrinking
    namespace: shoot--dev--vcd
    resourceVersion: "969"
    uid: 8bc397b1-b96f-4473-9c39-6c8e1fdaebcf
  nodeTemplate:
    capacity:
      cpu: "4"
      gpu: "0"
      memory: 8Gi
    instanceType: vcd-small
    region: region-1
    zone: zone-a
  provider: VCD
  providerSpec:
    catalogName: images
    cluster: dev
    disk: 50
    ipMode: POOL
    networkAdapterType: VMXNET3
    networkName: nodes
    ram: 8Gi
    standby: 0
    storagePolicy: standard
    vAppName: dev
    vAppTemplateName: ubuntu-24.04
    vCPU: 4
    workerPoolName: workers
    zone: zone-a
  secretRef:
    name: vcd
    namespace: shoot--dev--vcd
- apiVersion: machine.sapcloud.io/v1alpha1
  kind: MachineClass
  metadata:
    annotations:
      vcd.gardener.cloud/standbys: '{"version":1,"vms":[{"version":1,"machine":"standby-llj8dxm6jc","host":"https://127.0.0.1:41047","org":"acme","vdc":"workers","vdcID":"0fa498db-6c34-456c-8df9-de05fb02d17d","vApp":"standby-llj8dxm6jc-6e1d0156","cluster":"dev","user":"gardener","userID":"0319dd3b-9680-428a-8e16-ae79898c1d24","shared":false,"time":"2026-12-29T10:15:56Z","shape":"v1:a7d8b0c4e3004906"}]}'
    creationTimestamp: "2026-12-29T10:15:56Z"
    finalizers:
    - vcd.gardener.cloud/standby
    generation: 1
    name: spare
    namespace: shoot--dev--vcd
    resourceVersion: "621"
    uid: 3b5f26d5-a7f2-41bd-9a71-d6e6b17358a6
  nodeTemplate:
    capacity:
      cpu: "4"
      gpu: "0"
      memory: 8Gi
    instanceType: vcd-small
    region: region-1
    zone: zone-a
  provider: VCD
  providerSpec:
    catalogName: images
    cluster: dev
    ipMode: POOL
    networkAdapterType: VMXNET3
    networkName: nodes
    standby: 1
    vAppTemplateName: ubuntu-24.04
    workerPoolName: workers
    zone: zone-a
  secretRef:
    name: vcd
    namespace: shoot--dev--vcd
- apiVersion: machine.sapcloud.io/v1alpha1
  kind: MachineDeployment
  metadata:
    annotations:
      deployment.kubernetes.io/revision: "1"
    creationTimestamp: "2026-12-29T10:15:44Z"
    finalizers:
    - machine.sapcloud.io/machine-controller-manager
    generation: 1
    name: full
    namespace: shoot--dev--vcd
    resourceVersion: "509"
    uid: da3d9c3c-824d-486d-b777-d0ee2488d047
  spec:
    selector:
      matchLabels:
        name: full
    strategy:
      rollingUpdate:
        maxSurge: 1
        maxUnavailable: 0
      type: RollingUpdate
    template:
      metadata:
        labels:
          name: full
      spec:
        class:
          kind: MachineClass
          name: full
        nodeTemplate:
          metadata:
            labels:
              worker.gardener.cloud/pool: workers
          spec: {}
  status:
    conditions:
    - lastTransitionTime: "2026-12-29T10:15:45Z"
      lastUpdateTime: "2026-12-29T10:15:45Z"
      message: Deployment has minimum availability.
      reason: MinimumReplicasAvailable
      status: "True"
      type: Available
    - lastTransitionTime: "2026-12-29T10:15:45Z"
      lastUpdateTime: "2026-12-29T10:15:45Z"
      message: MachineSet "full-78fb7" has successfully progressed.
      reason: NewMachineSetAvailable
      status: "True"
      type: Progressing
    observedGeneration: 1
- apiVersion: machine.sapcloud.io/v1alpha1
  kind: MachineDeployment
  metadata:
    annotations:
      deployment.kubernetes.io/revision: "1"
    creationTimestamp: "2026-12-29T10:16:25Z"
    finalizers:
    - machine.sapcloud.io/machine-controller-manager
    generation: 1
    name: growing
    namespace: shoot--dev--vcd
    resourceVersion: "984"
    uid: 7a65671e-249d-4fdf-ab70-af6738ba6ff8
  spec:
    selector:
      matchLabels:
        name: growing
    strategy:
      rollingUpdate:
        maxSurge: 1
        maxUnavailable: 0
      type: RollingUpdate
    template:
      metadata:
        labels:
          name: growing
      spec:
        class:
          kind: MachineClass
          name: growing
        nodeTemplate:
          metadata:
            labels:
              worker.gardener.cloud/pool: workers
          spec: {}
  status:
    conditions:
    - lastTransitionTime: "2026-12-29T10:16:25Z"
      lastUpdateTime: "2026-12-29T10:16:25Z"
      message: Deployment has minimum availability.
      reason: MinimumReplicasAvailable
      status: "True"
      type: Available
    - lastTransitionTime: "2026-12-29T10:16:25Z"
      lastUpdateTime: "2026-12-29T10:16:25Z"
      message: MachineSet "growing-5f596" has successfully progressed.
      reason: NewMachineSetAvailable
      status: "True"
      type: Progressing
    observedGeneration: 1
- apiVersion: machine.sapcloud.io/v1alpha1
  kind: MachineDeployment
  metadata:
    annotations:
      deployment.kubernetes.io/revision: "1"
    creationTimestamp: "2026-12-29T10:16:23Z"
    finalizers:
    - machine.sapcloud.io/machine-controller-manager
    generation: 1
    name: shrinking
    namespace: shoot--dev--vcd
    resourceVersion: "966"
    uid: 9ccead6e-d250-4430-9852-2109c263ecad
  spec:
    selector:
      matchLabels:
        name: shrinking
    strategy:
      rollingUpdate:
        maxSurge: 1
        maxUnavailable: 0
      type: RollingUpdate
    template:
      metadata:
        labels:
          name: shrinking
      spec:
        class:
          kind: MachineClass
          name: shrinking
        nodeTemplate:
          metadata:
            labels:
              worker.gardener.cloud/pool: workers
          spec: {}
  status:
    conditions:
    - lastTransitionTime: "2026-12-29T10:16:23Z"
      lastUpdateTime: "2026-12-29T10:16:23Z"
      message: Deployment has minimum availability.
      reason: MinimumReplicasAvailable
      status: "True"
      type: Available
    - lastTransitionTime: "2026-12-29T10:16:23Z"
      lastUpdateTime: "2026-12-29T10:16:23Z"
      message: MachineSet "shrinking-7c898" has successfully progressed.
      reason: NewMachineSetAvailable
      status: "True"
      type: Progressing
    observedGeneration: 1
- apiVersion: machine.sapcloud.io/v1alpha1
  kind: MachineDeployment
  metadata:
    annotations:
      deployment.kubernetes.io/revision: "1"
    creationTimestamp: "2026-12-29T10:15:56Z"
    finalizers:
    - machine.sapcloud.io/machine-controller-manager
    generation: 1
    name: spare
    namespace: shoot--dev--vcd
    resourceVersion: "631"
    uid: c54c44fc-f6e9-41e0-b110-4b8550c5c7d4
  spec:
    selector:
      matchLabels:
        name: spare
    strategy:
      rollingUpdate:
        maxSurge: 1
        maxUnavailable: 0
      type: RollingUpdate
    template:
      metadata:
        labels:
          name: spare
      spec:
        class:
          kind: MachineClass
          name: spare
        nodeTemplate:
          metadata:
            labels:
              worker.gardener.cloud/pool: workers
          spec: {}
  status:
    conditions:
    - lastTransitionTime: "2026-12-29T10:15:57Z"
      lastUpdateTime: "2026-12-29T10:15:57Z"
      message: Deployment has minimum availability.
      reason: MinimumReplicasAvailable
      status: "True"
      type: Available
    - lastTransitionTime: "2026-12-29T10:15:56Z"
      lastUpdateTime: "2026-12-29T10:15:57Z"
      message: MachineSet "spare-74f97" has successfully progressed.
      reason: NewMachineSetAvailable
      status: "True"
      type: Progressing
    observedGeneration: 1
- apiVersion: machine.sapcloud.io/v1alpha1
  kind: MachineDeployment
  metadata:
    annotations:
      deployment.kubernetes.io/revision: "1"
      vcd.gardener.cloud/gpu-replaced: starved-6f4f9-d6k57,starved-6f4f9-9qj28
    creationTimestamp: "2026-12-29T10:16:10Z"
    finalizers:
    - machine.sapcloud.io/machine-controller-manager
    generation: 1
    name: starved
    namespace: shoot--dev--vcd
    resourceVersion: "919"
    uid: d09b46b0-6e17-4894-b257-7a9074a252bb
  spec:
    replicas: 1
    selector:
      matchLabels:
        name: starved
    strategy:
      rollingUpdate:
        maxSurge: 1
        maxUnavailable: 0
      type: RollingUpdate
    template:
      metadata:
        labels:
          name: starved
      spec:
        class:
          kind: MachineClass
          name: gpu
        nodeTemplate:
          metadata:
            labels:
              worker.gardener.cloud/pool: workers
          spec: {}
  status:
    availableReplicas: 1
    conditions:
    - lastTransitionTime: "2026-12-29T10:16:10Z"
      lastUpdateTime: "2026-12-29T10:16:12Z"
      message: MachineSet "starved-6f4f9" has successfully progressed.
      reason: NewMachineSetAvailable
      status: "True"
      type: Progressing
    - lastTransitionTime: "2026-12-29T10:16:18Z"
      lastUpdateTime: "2026-12-29T10:16:18Z"
      message: Deployment has minimum availability.
      reason: MinimumReplicasAvailable
      status: "True"
      type: Available
    observedGeneration: 1
    readyReplicas: 1
    replicas: 1
    updatedReplicas: 1
- apiVersion: machine.sapcloud.io/v1alpha1
  kind: Machine
  metadata:
    annotations:
      machinepriority.machine.sapcloud.io: "3"
      vcd.gardener.cloud/placement: '{"version":1,"machine":"by-guestinfo","host":"https://127.0.0.1:41047","org":"acme","vdc":"workers","vdcID":"0fa498db-6c34-456c-8df9-de05fb02d17d","vApp":"by-guestinfo-6e1d0156","cluster":"dev","user":"gardener","userID":"0319dd3b-9680-428a-8e16-ae79898c1d24","shared":false,"time":"2026-12-29T10:15:35Z"}'
    creationTimestamp: "2026-12-29T10:15:35Z"
    finalizers:
    - machine.sapcloud.io/machine-controller-manager
    generation: 2
    labels:
      node: by-guestinfo
    name: by-guestinfo
    namespace: shoot--dev--vcd
    resourceVersion: "454"
    uid: 0863bb4c-69b9-44ad-86aa-36b2939fcd33
  spec:
    class:
      kind: MachineClass
      name: own
    nodeTemplate:
      metadata: {}
      spec: {}
    providerID: vmware-cloud-director://urn:vcloud:vm:c020abd0-0987-49c3-a55b-9932fd6c1c8d
  status:
    conditions:
    - lastHeartbeatTime: "2026-12-29T10:15:37Z"
      lastTransitionTime: "2026-12-29T10:15:37Z"
      reason: KubeletHasSufficientMemory
      status: "False"
      type: MemoryPressure
    - lastHeartbeatTime: "2026-12-29T10:15:37Z"
      lastTransitionTime: "2026-12-29T10:15:37Z"
      reason: KubeletHasNoDiskPressure
      status: "False"
      type: DiskPressure
    - lastHeartbeatTime: "2026-12-29T10:15:37Z"
      lastTransitionTime: "2026-12-29T10:15:37Z"
      reason: KubeletHasSufficientPID
      status: "False"
      type: PIDPressure
    - lastHeartbeatTime: "2026-12-29T10:15:37Z"
      lastTransitionTime: "2026-12-29T10:15:37Z"
      reason: KubeletReady
      status: "True"
      type: Ready
    currentStatus:
      lastUpdateTime: "2026-12-29T10:15:37Z"
      phase: Running
    lastOperation:
      description: Machine by-guestinfo successfully joined the cluster in 2.161788003s
      lastUpdateTime: "2026-12-29T10:15:37Z"
      state: Successful
      type: Create
- apiVersion: machine.sapcloud.io/v1alpha1
  kind: Machine
  metadata:
    annotations:
      machinepriority.machine.sapcloud.io: "3"
      vcd.gardener.cloud/placement: '{"version":1,"machine":"by-ignition","host":"https://127.0.0.1:41047","org":"acme","vdc":"workers","vdcID":"0fa498db-6c34-456c-8df9-de05fb02d17d","vApp":"dev","cluster":"dev","user":"gardener","userID":"0319dd3b-9680-428a-8e16-ae79898c1d24","shared":true,"time":"2026-12-29T10:16:20Z"}'
    creationTimestamp: "2026-12-29T10:16:20Z"
    finalizers:
    - machine.sapcloud.io/machine-controller-manager
    generation: 2
    labels:
      node: by-ignition
    name: by-ignition
    namespace: shoot--dev--vcd
    resourceVersion: "943"
    uid: b48c1322-6b79-496d-9855-cace29a12bf8
  spec:
    class:
      kind: MachineClass
      name: ignition
    nodeTemplate:
      metadata: {}
      spec: {}
    providerID: vmware-cloud-director://urn:vcloud:vm:e9352b4d-4c35-4af5-88c7-6556ec6f8c82
  status:
    currentStatus:
      lastUpdateTime: "2026-12-29T10:16:22Z"
      phase: Pending
      timeoutActive: true
    lastOperation:
      description: VM created on cloud provider. Waiting for node registration
      lastUpdateTime: "2026-12-29T10:16:22Z"
      state: Processing
      type: Create
- apiVersion: machine.sapcloud.io/v1alpha1
  kind: Machine
  metadata:
    annotations:
      machinepriority.machine.sapcloud.io: "3"
      vcd.gardener.cloud/placement: '{"version":1,"machine":"by-ovf","host":"https://127.0.0.1:41047","org":"acme","vdc":"workers","vdcID":"0fa498db-6c34-456c-8df9-de05fb02d17d","vApp":"Hà
        Nội","cluster":"dev","user":"gardener","userID":"0319dd3b-9680-428a-8e16-ae79898c1d24","shared":true,"time":"2026-12-29T10:15:48Z"}'
    creationTimestamp: "2026-12-29T10:15:48Z"
    finalizers:
    - machine.sapcloud.io/machine-controller-manager
    generation: 2
    labels:
      node: by-ovf
    name: by-ovf
    namespace: shoot--dev--vcd
    resourceVersion: "547"
    uid: a9fc7895-8e43-484c-b7af-4c257fe7533b
  spec:
    class:
      kind: MachineClass
      name: full
    nodeTemplate:
      metadata: {}
      spec: {}
    providerID: vmware-cloud-director://urn:vcloud:vm:8834c1c0-12ec-491c-b5e0-d31ebad5f4bd
  status:
    conditions:
    - lastHeartbeatTime: "2026-12-29T10:15:50Z"
      lastTransitionTime: "2026-12-29T10:15:50Z"
      reason: KubeletHasSufficientMemory
      status: "False"
      type: MemoryPressure
    - lastHeartbeatTime: "2026-12-29T10:15:50Z"
      lastTransitionTime: "2026-12-29T10:15:50Z"
      reason: KubeletHasNoDiskPressure
      status: "False"
      type: DiskPressure
    - lastHeartbeatTime: "2026-12-29T10:15:50Z"
      lastTransitionTime: "2026-12-29T10:15:50Z"
      reason: KubeletHasSufficientPID
      status: "False"
      type: PIDPressure
    - lastHeartbeatTime: "2026-12-29T10:15:50Z"
      lastTransitionTime: "2026-12-29T10:15:50Z"
      reason: KubeletReady
      status: "True"
      type: Ready
    currentStatus:
      lastUpdateTime: "2026-12-29T10:15:50Z"
      phase: Running
    lastOperation:
      description: Machine by-ovf successfully joined the cluster in 2.361779865s
      lastUpdateTime: "2026-12-29T10:15:50Z"
      state: Successful
      type: Create
- apiVersion: machine.sapcloud.io/v1alpha1
  kind: Machine
  metadata:
    annotations:
      machinepriority.machine.sapcloud.io: "3"
      vcd.gardener.cloud/placement: '{"version":1,"machine":"claimant","host":"https://127.0.0.1:41047","org":"acme","vdc":"workers","vdcID":"0fa498db-6c34-456c-8df9-de05fb02d17d","vApp":"Hà
        Nội","cluster":"dev","user":"gardener","userID":"0319dd3b-9680-428a-8e16-ae79898c1d24","shared":true,"time":"2026-12-29T10:15:46Z","vmID":"1cbbce75-09ab-4229-8fd4-f40366095a4c"}'
    creationTimestamp: "2026-12-29T10:15:46Z"
    finalizers:
    - machine.sapcloud.io/machine-controller-manager
    generation: 2
    labels:
      node: claimant
    name: claimant
    namespace: shoot--dev--vcd
    resourceVersion: "527"
    uid: 48a6035f-9b70-412e-b4d6-258b4613418d
  spec:
    class:
      kind: MachineClass
      name: full
    nodeTemplate:
      metadata: {}
      spec: {}
    providerID: vmware-cloud-director://urn:vcloud:vm:1cbbce75-09ab-4229-8fd4-f40366095a4c
  status:
    conditions:
    - lastHeartbeatTime: "2026-12-29T10:15:47Z"
      lastTransitionTime: "2026-12-29T10:15:47Z"
      reason: KubeletHasSufficientMemory
      status: "False"
      type: MemoryPressure
    - lastHeartbeatTime: "2026-12-29T10:15:47Z"
      lastTransitionTime: "2026-12-29T10:15:47Z"
      reason: KubeletHasNoDiskPressure
      status: "False"
      type: DiskPressure
    - lastHeartbeatTime: "2026-12-29T10:15:47Z"
      lastTransitionTime: "2026-12-29T10:15:47Z"
      reason: KubeletHasSufficientPID
      status: "False"
      type: PIDPressure
    - lastHeartbeatTime: "2026-12-29T10:15:47Z"
      lastTransitionTime: "2026-12-29T10:15:47Z"
      reason: KubeletReady
      status: "True"
      type: Ready
    currentStatus:
      lastUpdateTime: "2026-12-29T10:15:47Z"
      phase: Running
    lastOperation:
      description: Machine claimant successfully joined the cluster in 1.92357155s
      lastUpdateTime: "2026-12-29T10:15:47Z"
      state: Successful
      type: Create
- apiVersion: machine.sapcloud.io/v1alpha1
  kind: Machine
  metadata:
    annotations:
      machinepriority.machine.sapcloud.io: "3"
      vcd.gardener.cloud/placement: '{"version":1,"machine":"gpu-ready","host":"https://127.0.0.1:41047","org":"acme","vdc":"workers","vdcID":"0fa498db-6c34-456c-8df9-de05fb02d17d","vApp":"dev","cluster":"dev","user":"gardener","userID":"0319dd3b-9680-428a-8e16-ae79898c1d24","shared":true,"time":"2026-12-29T10:15:57Z"}'
    creationTimestamp: "2026-12-29T10:15:57Z"
    finalizers:
    - machine.sapcloud.io/machine-controller-manager
    generation: 2
    labels:
      node: gpu-ready
    name: gpu-ready
    namespace: shoot--dev--vcd
    resourceVersion: "662"
    uid: d6909473-7c2d-4549-8cce-9d64d63322c1
  spec:
    class:
      kind: MachineClass
      name: gpu
    nodeTemplate:
      metadata: {}
      spec: {}
    providerID: vmware-cloud-director://urn:vcloud:vm:6d859444-58e1-44db-9c0c-a4a5bc34f7bc
  status:
    conditions:
    - lastHeartbeatTime: "2026-12-29T10:16:00Z"
      lastTransitionTime: "2026-12-29T10:16:00Z"
      reason: KubeletHasSufficientMemory
      status: "False"
      type: MemoryPressure
    - lastHeartbeatTime: "2026-12-29T10:16:00Z"
      lastTransitionTime: "2026-12-29T10:16:00Z"
      reason: KubeletHasNoDiskPressure
      status: "False"
      type: DiskPressure
    - lastHeartbeatTime: "2026-12-29T10:16:00Z"
      lastTransitionTime: "2026-12-29T10:16:00Z"
      reason: KubeletHasSufficientPID
      status: "False"
      type: PIDPressure
    - lastHeartbeatTime: "2026-12-29T10:16:00Z"
      lastTransitionTime: "2026-12-29T10:16:00Z"
      reason: KubeletReady
      status: "True"
      type: Ready
    currentStatus:
      lastUpdateTime: "2026-12-29T10:16:00Z"
      phase: Running
    lastOperation:
      description: Machine gpu-ready successfully joined the cluster in 3.054450951s
      lastUpdateTime: "2026-12-29T10:16:00Z"
      state: Successful
      type: Create
- apiVersion: machine.sapcloud.io/v1alpha1
  kind: Machine
  metadata:
    annotations:
      machinepriority.machine.sapcloud.io: "3"
      vcd.gardener.cloud/placement: '{"version":1,"machine":"handed-over","host":"https://127.0.0.1:41047","org":"acme","vdc":"workers","vdcID":"0fa498db-6c34-456c-8df9-de05fb02d17d","vApp":"operators","cluster":"dev","user":"gardener","userID":"0319dd3b-9680-428a-8e16-ae79898c1d24","shared":true,"time":"2026-12-29T10:15:52Z","vmID":"870fb2ae-35cd-4399-8a20-5e4abaafcadd","handedOver":true}'
    creationTimestamp: "2026-12-29T10:15:52Z"
    finalizers:
    - machine.sapcloud.io/machine-controller-manager
    generation: 2
    labels:
      name: plain
      node: handed-over
    name: handed-over
    namespace: shoot--dev--vcd
    resourceVersion: "594"
    uid: 88cadccf-452b-4d4f-a5f0-0525e55605ed
  spec:
    class:
      kind: MachineClass
      name: plain
    nodeTemplate:
      metadata: {}
      spec: {}
    providerID: vmware-cloud-director://urn:vcloud:vm:870fb2ae-35cd-4399-8a20-5e4abaafcadd
  status:
    conditions:
    - lastHeartbeatTime: "2026-12-29T10:15:53Z"
      lastTransitionTime: "2026-12-29T10:15:53Z"
      reason: KubeletHasSufficientMemory
      status: "False"
      type: MemoryPressure
    - lastHeartbeatTime: "2026-12-29T10:15:53Z"
      lastTransitionTime: "2026-12-29T10:15:53Z"
      reason: KubeletHasNoDiskPressure
      status: "False"
      type: DiskPressure
    - lastHeartbeatTime: "2026-12-29T10:15:53Z"
      lastTransitionTime: "2026-12-29T10:15:53Z"
      reason: KubeletHasSufficientPID
      status: "False"
      type: PIDPressure
    - lastHeartbeatTime: "2026-12-29T10:15:53Z"
      lastTransitionTime: "2026-12-29T10:15:53Z"
      reason: KubeletReady
      status: "True"
      type: Ready
    currentStatus:
      lastUpdateTime: "2026-12-29T10:15:54Z"
      phase: Running
    lastOperation:
      description: Machine handed-over successfully joined the cluster in 1.990169313s
      lastUpdateTime: "2026-12-29T10:15:54Z"
      state: Successful
      type: Create
- apiVersion: machine.sapcloud.io/v1alpha1
  kind: Machine
  metadata:
    annotations:
      machinepriority.machine.sapcloud.io: "3"
      vcd.gardener.cloud/placement: '{"version":1,"machine":"mig-given-up","host":"https://127.0.0.1:41047","org":"acme","vdc":"workers","vdcID":"0fa498db-6c34-456c-8df9-de05fb02d17d","vApp":"dev","cluster":"dev","user":"gardener","userID":"0319dd3b-9680-428a-8e16-ae79898c1d24","shared":true,"time":"2026-12-29T10:16:00Z"}'
    creationTimestamp: "2026-12-29T10:16:00Z"
    finalizers:
    - machine.sapcloud.io/machine-controller-manager
    generation: 2
    labels:
      node: mig-given-up
    name: mig-given-up
    namespace: shoot--dev--vcd
    resourceVersion: "710"
    uid: 703ea71b-8a29-428b-921b-e4cd776c1519
  spec:
    class:
      kind: MachineClass
      name: gpu
    nodeTemplate:
      metadata:
        labels:
          nvidia.com/mig.config: all-1g.5gb
      spec: {}
    providerID: vmware-cloud-director://urn:vcloud:vm:c11a3422-1df2-469a-b6f1-f71fd3f1c844
  status:
    conditions:
    - lastHeartbeatTime: "2026-12-29T10:16:02Z"
      lastTransitionTime: "2026-12-29T10:16:02Z"
      reason: KubeletHasSufficientMemory
      status: "False"
      type: MemoryPressure
    - lastHeartbeatTime: "2026-12-29T10:16:02Z"
      lastTransitionTime: "2026-12-29T10:16:02Z"
      reason: KubeletHasNoDiskPressure
      status: "False"
      type: DiskPressure
    - lastHeartbeatTime: "2026-12-29T10:16:02Z"
      lastTransitionTime: "2026-12-29T10:16:02Z"
      reason: KubeletHasSufficientPID
      status: "False"
      type: PIDPressure
    - lastHeartbeatTime: "2026-12-29T10:16:02Z"
      lastTransitionTime: "2026-12-29T10:16:02Z"
      reason: KubeletReady
      status: "True"
      type: Ready
    currentStatus:
      lastUpdateTime: "2026-12-29T10:16:02Z"
      phase: Running
    lastOperation:
      description: Machine mig-given-up successfully joined the cluster in 2.885018548s
      lastUpdateTime: "2026-12-29T10:16:02Z"
      state: Successful
      type: Create
- apiVersion: machine.sapcloud.io/v1alpha1
  kind: Machine
  metadata:
    annotations:
      machinepriority.machine.sapcloud.io: "3"
      vcd.gardener.cloud/placement: '{"version":1,"machine":"mig-retried","host":"https://127.0.0.1:41047","org":"acme","vdc":"workers","vdcID":"0fa498db-6c34-456c-8df9-de05fb02d17d","vApp":"dev","cluster":"dev","user":"gardener","userID":"0319dd3b-9680-428a-8e16-ae79898c1d24","shared":true,"time":"2026-12-29T10:16:07Z"}'
    creationTimestamp: "2026-12-29T10:16:07Z"
    finalizers:
    - machine.sapcloud.io/machine-controller-manager
    generation: 2
    labels:
      node: mig-retried
    name: mig-retried
    namespace: shoot--dev--vcd
    resourceVersion: "762"
    uid: 8b7bdb25-8fa0-4236-8632-73d4c1015436
  spec:
    class:
      kind: MachineClass
      name: gpu
    nodeTemplate:
      metadata:
        labels:
          nvidia.com/mig.config: all-1g.5gb
      spec: {}
    providerID: vmware-cloud-director://urn:vcloud:vm:894e0c74-53b9-4185-835f-77e01f7cd04f
  status:
    conditions:
    - lastHeartbeatTime: "2026-12-29T10:16:09Z"
      lastTransitionTime: "2026-12-29T10:16:09Z"
      reason: KubeletHasSufficientMemory
      status: "False"
      type: MemoryPressure
    - lastHeartbeatTime: "2026-12-29T10:16:09Z"
      lastTransitionTime: "2026-12-29T10:16:09Z"
      reason: KubeletHasNoDiskPressure
      status: "False"
      type: DiskPressure
    - lastHeartbeatTime: "2026-12-29T10:16:09Z"
      lastTransitionTime: "2026-12-29T10:16:09Z"
      reason: KubeletHasSufficientPID
      status: "False"
      type: PIDPressure
    - lastHeartbeatTime: "2026-12-29T10:16:09Z"
      lastTransitionTime: "2026-12-29T10:16:09Z"
      reason: KubeletReady
      status: "True"
      type: Ready
    currentStatus:
      lastUpdateTime: "2026-12-29T10:16:09Z"
      phase: Running
    lastOperation:
      description: Machine mig-retried successfully joined the cluster in 2.152186226s
      lastUpdateTime: "2026-12-29T10:16:09Z"
      state: Successful
      type: Create
- apiVersion: machine.sapcloud.io/v1alpha1
  kind: Machine
  metadata:
    annotations:
      machinepriority.machine.sapcloud.io: "3"
      vcd.gardener.cloud/placement: '{"version":1,"machine":"plain-clone","host":"https://127.0.0.1:41047","org":"acme","vdc":"workers","vdcID":"0fa498db-6c34-456c-8df9-de05fb02d17d","vApp":"plain-clone-6e1d0156","cluster":"dev","user":"gardener","userID":"0319dd3b-9680-428a-8e16-ae79898c1d24","shared":false,"time":"2026-12-29T10:15:54Z"}'
    creationTimestamp: "2026-12-29T10:15:54Z"
    finalizers:
    - machine.sapcloud.io/machine-controller-manager
    generation: 2
    labels:
      name: plain
      node: plain-clone
    name: plain-clone
    namespace: shoot--dev--vcd
    resourceVersion: "611"
    uid: db3f78a0-35ff-49e4-aa3e-55b10f4c17a5
  spec:
    class:
      kind: MachineClass
      name: plain
    nodeTemplate:
      metadata: {}
      spec: {}
    providerID: vmware-cloud-director://urn:vcloud:vm:b9abcaa3-57db-4607-94ea-144b02c385bb
  status:
    conditions:
    - lastHeartbeatTime: "2026-12-29T10:15:55Z"
      lastTransitionTime: "2026-12-29T10:15:55Z"
      reason: KubeletHasSufficientMemory
      status: "False"
      type: MemoryPressure
    - lastHeartbeatTime: "2026-12-29T10:15:55Z"
      lastTransitionTime: "2026-12-29T10:15:55Z"
      reason: KubeletHasNoDiskPressure
      status: "False"
      type: DiskPressure
    - lastHeartbeatTime: "2026-12-29T10:15:55Z"
      lastTransitionTime: "2026-12-29T10:15:55Z"
      reason: KubeletHasSufficientPID
      status: "False"
      type: PIDPressure
    - lastHeartbeatTime: "2026-12-29T10:15:55Z"
      lastTransitionTime: "2026-12-29T10:15:55Z"
      reason: KubeletReady
      status: "True"
      type: Ready
    currentStatus:
      lastUpdateTime: "2026-12-29T10:15:55Z"
      phase: Running
    lastOperation:
      description: Machine plain-clone successfully joined the cluster in 1.828340426s
      lastUpdateTime: "2026-12-29T10:15:55Z"
      state: Successful
      type: Create
- apiVersion: machine.sapcloud.io/v1alpha1
  kind: Machine
  metadata:
    annotations:
      machinepriority.machine.sapcloud.io: "3"
      vcd.gardener.cloud/placement: '{"version":1,"machine":"repaired","host":"https://127.0.0.1:41047","org":"acme","vdc":"workers","vdcID":"0fa498db-6c34-456c-8df9-de05fb02d17d","vApp":"repaired-6e1d0156","cluster":"dev","user":"gardener","userID":"0319dd3b-9680-428a-8e16-ae79898c1d24","shared":false,"time":"2026-12-29T10:15:35Z"}'
      vcd.gardener.cloud/repairs: '{"powerOns":1,"resets":1,"last":"2026-12-29T10:15:44.495924518Z","lastReset":"2026-12-29T10:15:43.005257368Z"}'
    creationTimestamp: "2026-12-29T10:15:35Z"
    finalizers:
    - machine.sapcloud.io/machine-controller-manager
    generation: 2
    labels:
      node: repaired
    name: repaired
    namespace: shoot--dev--vcd
    resourceVersion: "495"
    uid: 18b7682f-17f2-4c75-9ce8-983f3e0381c6
  spec:
    class:
      kind: MachineClass
      name: own
    nodeTemplate:
      metadata: {}
      spec: {}
    providerID: vmware-cloud-director://urn:vcloud:vm:e2b31184-24df-4fbc-846e-98d13bf67aa3
  status:
    conditions:
    - lastHeartbeatTime: "2026-12-29T10:15:44Z"
      lastTransitionTime: "2026-12-29T10:15:44Z"
      reason: KubeletHasSufficientMemory
      status: "False"
      type: MemoryPressure
    - lastHeartbeatTime: "2026-12-29T10:15:44Z"
      lastTransitionTime: "2026-12-29T10:15:44Z"
      reason: KubeletHasNoDiskPressure
      status: "False"
      type: DiskPressure
    - lastHeartbeatTime: "2026-12-29T10:15:44Z"
      lastTransitionTime: "2026-12-29T10:15:44Z"
      reason: KubeletHasSufficientPID
      status: "False"
      type: PIDPressure
    - lastHeartbeatTime: "2026-12-29T10:15:44Z"
      lastTransitionTime: "2026-12-29T10:15:44Z"
      reason: KubeletReady
      status: "True"
      type: Ready
    currentStatus:
      lastUpdateTime: "2026-12-29T10:15:44Z"
      phase: Running
    lastOperation:
      description: Machine repaired successfully re-joined the cluster
      lastUpdateTime: "2026-12-29T10:15:44Z"
      state: Successful
      type: HealthCheck
- apiVersion: machine.sapcloud.io/v1alpha1
  kind: Machine
  metadata:
    annotations:
      machinepriority.machine.sapcloud.io: "3"
      vcd.gardener.cloud/placement: '{"version":1,"machine":"starved-6f4f9-wdqpn","host":"https://127.0.0.1:41047","org":"acme","vdc":"workers","vdcID":"0fa498db-6c34-456c-8df9-de05fb02d17d","vApp":"dev","cluster":"dev","user":"gardener","userID":"0319dd3b-9680-428a-8e16-ae79898c1d24","shared":true,"time":"2026-12-29T10:16:16Z"}'
    creationTimestamp: "2026-12-29T10:16:16Z"
    finalizers:
    - machine.sapcloud.io/machine-controller-manager
    generateName: starved-6f4f9-
    generation: 2
    labels:
      machine-template-hash: "2909518043"
      name: starved
      node: starved-6f4f9-wdqpn
    name: starved-6f4f9-wdqpn
    namespace: shoot--dev--vcd
    ownerReferences:
    - apiVersion: machine.sapcloud.io/v1alpha1
      blockOwnerDeletion: true
      controller: true
      kind: MachineSet
      name: starved-6f4f9
      uid: 94b00889-a85f-4a13-8ed7-53e248b708f8
    resourceVersion: "915"
    uid: 188c913a-4bfb-46ff-bfaa-b0b3b9161968
  spec:
    class:
      kind: MachineClass
      name: gpu
    nodeTemplate:
      metadata:
        labels:
          worker.gardener.cloud/pool: workers
      spec: {}
    providerID: vmware-cloud-director://urn:vcloud:vm:1e75103f-a753-41df-8c4a-5664a6a983dc
  status:
    conditions:
    - lastHeartbeatTime: "2026-12-29T10:16:18Z"
      lastTransitionTime: "2026-12-29T10:16:18Z"
      reason: KubeletHasSufficientMemory
      status: "False"
      type: MemoryPressure
    - lastHeartbeatTime: "2026-12-29T10:16:18Z"
      lastTransitionTime: "2026-12-29T10:16:18Z"
      reason: KubeletHasNoDiskPressure
      status: "False"
      type: DiskPressure
    - lastHeartbeatTime: "2026-12-29T10:16:18Z"
      lastTransitionTime: "2026-12-29T10:16:18Z"
      reason: KubeletHasSufficientPID
      status: "False"
      type: PIDPressure
    - lastHeartbeatTime: "2026-12-29T10:16:18Z"
      lastTransitionTime: "2026-12-29T10:16:18Z"
      reason: KubeletReady
      status: "True"
      type: Ready
    currentStatus:
      lastUpdateTime: "2026-12-29T10:16:18Z"
      phase: Running
    lastOperation:
      description: Machine starved-6f4f9-wdqpn successfully joined the cluster in
        2.218567993s
      lastUpdateTime: "2026-12-29T10:16:18Z"
      state: Successful
      type: Create
- apiVersion: machine.sapcloud.io/v1alpha1
  kind: Machine
  metadata:
    annotations:
      vcd.gardener.cloud/placement: '{"version":1,"machine":"unstarted","host":"https://127.0.0.1:41047","org":"acme","vdc":"workers","vdcID":"0fa498db-6c34-456c-8df9-de05fb02d17d","vApp":"unstarted-6e1d0156","cluster":"dev","user":"gardener","userID":"0319dd3b-9680-428a-8e16-ae79898c1d24","shared":false,"time":"2026-12-29T10:16:26Z"}'
    creationTimestamp: "2026-12-29T10:16:26Z"
    finalizers:
    - machine.sapcloud.io/machine-controller-manager
    generation: 1
    name: unstarted
    namespace: shoot--dev--vcd
    resourceVersion: "995"
    uid: b4152267-062d-4887-973f-30e7f03481b4
  spec:
    class:
      kind: MachineClass
      name: own
    nodeTemplate:
      metadata: {}
      spec: {}
- apiVersion: machine.sapcloud.io/v1alpha1
  kind: Machine
  metadata:
    annotations:
      vcd.gardener.cloud/placement: '{"version":1,"machine":"untagged","host":"https://127.0.0.1:41047","org":"acme","vdc":"workers","vdcID":"0fa498db-6c34-456c-8df9-de05fb02d17d","vApp":"untagged-6e1d0156","cluster":"dev","user":"gardener","userID":"0319dd3b-9680-428a-8e16-ae79898c1d24","shared":false,"time":"2026-12-29T10:16:26Z"}'
    creationTimestamp: "2026-12-29T10:16:26Z"
    finalizers:
    - machine.sapcloud.io/machine-controller-manager
    generation: 1
    name: untagged
    namespace: shoot--dev--vcd
    resourceVersion: "993"
    uid: abe2d283-cf97-4388-a291-b684fd5e8e16
  spec:
    class:
      kind: MachineClass
      name: own
    nodeTemplate:
      metadata: {}
      spec: {}
- apiVersion: machine.sapcloud.io/v1alpha1
  kind: Machine
  metadata:
    annotations:
      machinepriority.machine.sapcloud.io: "3"
      node.machine.sapcloud.io/effective-creation-timeout: 1s
      vcd.gardener.cloud/placement: '{"version":1,"machine":"vanished","host":"https://127.0.0.1:41047","org":"acme","vdc":"workers","vdcID":"0fa498db-6c34-456c-8df9-de05fb02d17d","vApp":"vanished-6e1d0156","cluster":"dev","user":"gardener","userID":"0319dd3b-9680-428a-8e16-ae79898c1d24","shared":false,"time":"2026-12-29T10:15:35Z"}'
      vcd.gardener.cloud/repairs: '{"gone":true}'
    creationTimestamp: "2026-12-29T10:15:35Z"
    finalizers:
    - machine.sapcloud.io/machine-controller-manager
    generation: 2
    labels:
      force-deletion: "True"
      node: vanished
    name: vanished
    namespace: shoot--dev--vcd
    resourceVersion: "953"
    uid: ae0ec257-460c-49b2-81a6-f14e20e35b9e
  spec:
    class:
      kind: MachineClass
      name: own
    nodeTemplate:
      metadata: {}
      spec: {}
    providerID: vmware-cloud-director://urn:vcloud:vm:e848e901-6843-4eec-aad3-7c9e1c6abc13
  status:
    conditions:
    - lastHeartbeatTime: "2026-12-29T10:16:23Z"
      lastTransitionTime: "2026-12-29T10:16:23Z"
      message: The guest has stopped reporting.
      reason: NodeStatusUnknown
      status: Unknown
      type: MemoryPressure
    - lastHeartbeatTime: "2026-12-29T10:16:23Z"
      lastTransitionTime: "2026-12-29T10:16:23Z"
      message: The guest has stopped reporting.
      reason: NodeStatusUnknown
      status: Unknown
      type: DiskPressure
    - lastHeartbeatTime: "2026-12-29T10:16:23Z"
      lastTransitionTime: "2026-12-29T10:16:23Z"
      message: The guest has stopped reporting.
      reason: NodeStatusUnknown
      status: Unknown
      type: PIDPressure
    - lastHeartbeatTime: "2026-12-29T10:16:23Z"
      lastTransitionTime: "2026-12-29T10:16:23Z"
      message: The guest has stopped reporting.
      reason: NodeStatusUnknown
      status: Unknown
      type: Ready
    currentStatus:
      lastUpdateTime: "2026-12-29T10:16:23Z"
      phase: Failed
    lastOperation:
      description: 'Machine vanished health checks failing since last 10m0s minutes.
        Updating machine phase to Failed. Node Conditions: [{Type:MemoryPressure Status:Unknown
        LastHeartbeatTime:2026-12-29 10:16:23 +0000 UTC LastTransitionTime:2026-12-29
        10:16:23 +0000 UTC Reason:NodeStatusUnknown Message:The guest has stopped
        reporting.} {Type:DiskPressure Status:Unknown LastHeartbeatTime:2026-12-29
        10:16:23 +0000 UTC LastTransitionTime:2026-12-29 10:16:23 +0000 UTC Reason:NodeStatusUnknown
        Message:The guest has stopped reporting.} {Type:PIDPressure Status:Unknown
        LastHeartbeatTime:2026-12-29 10:16:23 +0000 UTC LastTransitionTime:2026-12-29
        10:16:23 +0000 UTC Reason:NodeStatusUnknown Message:The guest has stopped
        reporting.} {Type:Ready Status:Unknown LastHeartbeatTime:2026-12-29 10:16:23
        +0000 UTC LastTransitionTime:2026-12-29 10:16:23 +0000 UTC Reason:NodeStatusUnknown
        Message:The guest has stopped reporting.}]'
      lastUpdateTime: "2026-12-29T10:16:23Z"
      state: Failed
      type: HealthCheck
- apiVersion: coordination.k8s.io/v1
  kind: Lease
  metadata:
    creationTimestamp: "2026-12-29T10:15:33Z"
    name: machine-controller
    namespace: shoot--dev--vcd
    resourceVersion: "985"
    uid: 80cee631-ad84-4d2a-815b-987d26e2a946
  spec:
    acquireTime: "2026-12-29T10:15:33.085227Z"
    holderIdentity: vm_127.0.0.1:33271
    leaseDurationSeconds: 15
    leaseTransitions: 0
    renewTime: "2026-12-29T10:16:26.118215Z"
- apiVersion: coordination.k8s.io/v1
  kind: Lease
  metadata:
    creationTimestamp: "2026-12-29T10:15:32Z"
    name: machine-controller-manager
    namespace: shoot--dev--vcd
    resourceVersion: "999"
    uid: 12c89ee4-5db0-4450-b7ea-dd3cc9014ddd
  spec:
    acquireTime: "2026-12-29T10:15:32.933215Z"
    holderIdentity: vm
    leaseDurationSeconds: 15
    leaseTransitions: 0
    renewTime: "2026-12-29T10:16:27.272246Z"
kind: List
metadata:
  resourceVersion: ""
