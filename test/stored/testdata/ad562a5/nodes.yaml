apiVersion: v1
items:
- apiVersion: v1
  kind: Node
  metadata:
    annotations:
      node.machine.sapcloud.io/last-applied-anno-labels-taints: '{"metadata":{},"spec":{}}'
    creationTimestamp: "2026-12-29T10:15:37Z"
    finalizers:
    - node.machine.sapcloud.io/machine-controller
    labels:
      kubernetes.io/arch: amd64
      kubernetes.io/hostname: by-guestinfo
      kubernetes.io/os: linux
      node.gardener.cloud/machine-name: by-guestinfo
      vcd.gardener.cloud/host: esx-01.dc.example
      vcd.gardener.cloud/vapp: by-guestinfo-6e1d0156
      vcd.gardener.cloud/vdc: workers
    name: by-guestinfo
    resourceVersion: "469"
    uid: b4f3af66-f5ec-4bfa-80a4-848d81efe71b
  spec:
    providerID: vmware-cloud-director://urn:vcloud:vm:c020abd0-0987-49c3-a55b-9932fd6c1c8d
  status:
    addresses:
    - address: 10.20.0.11
      type: InternalIP
    - address: by-guestinfo
      type: Hostname
    allocatable:
      cpu: "4"
      memory: 8Gi
      pods: "110"
    capacity:
      cpu: "4"
      memory: 8Gi
      pods: "110"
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
    daemonEndpoints:
      kubeletEndpoint:
        Port: 0
    nodeInfo:
      architecture: amd64
      bootID: ef6fa59a-9a08-4239-bfec-f10ce2c547d3
      containerRuntimeVersion: ""
      kernelVersion: ""
      kubeProxyVersion: ""
      kubeletVersion: v1.34.0-simulated
      machineID: ""
      operatingSystem: linux
      osImage: ubuntu-24.04
      systemUUID: ""
- apiVersion: v1
  kind: Node
  metadata:
    annotations:
      node.machine.sapcloud.io/last-applied-anno-labels-taints: '{"metadata":{},"spec":{}}'
    creationTimestamp: "2026-12-29T10:15:50Z"
    finalizers:
    - node.machine.sapcloud.io/machine-controller
    labels:
      kubernetes.io/arch: amd64
      kubernetes.io/hostname: by-ovf
      kubernetes.io/os: linux
      node.gardener.cloud/machine-name: by-ovf
      vcd.gardener.cloud/host: esx-01.dc.example
      vcd.gardener.cloud/placement-policy: Room-A
      vcd.gardener.cloud/vapp: H-N-i-6ac69af8
      vcd.gardener.cloud/vdc: workers
    name: by-ovf
    resourceVersion: "572"
    uid: 2b10dfb5-0356-40f1-a90a-f9e2c8e35542
  spec:
    providerID: vmware-cloud-director://urn:vcloud:vm:8834c1c0-12ec-491c-b5e0-d31ebad5f4bd
  status:
    addresses:
    - address: 10.20.128.5
      type: InternalIP
    - address: 10.21.0.11
      type: InternalIP
    - address: by-ovf
      type: Hostname
    allocatable:
      cpu: "4"
      memory: 8Gi
      pods: "110"
    capacity:
      cpu: "4"
      memory: 8Gi
      pods: "110"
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
    daemonEndpoints:
      kubeletEndpoint:
        Port: 0
    nodeInfo:
      architecture: amd64
      bootID: 3c0ce4ba-c659-45d9-acd1-aa7de41ab47d
      containerRuntimeVersion: ""
      kernelVersion: ""
      kubeProxyVersion: ""
      kubeletVersion: v1.34.0-simulated
      machineID: ""
      operatingSystem: linux
      osImage: ubuntu-24.04
      systemUUID: ""
- apiVersion: v1
  kind: Node
  metadata:
    annotations:
      node.machine.sapcloud.io/last-applied-anno-labels-taints: '{"metadata":{},"spec":{}}'
    creationTimestamp: "2026-12-29T10:15:47Z"
    finalizers:
    - node.machine.sapcloud.io/machine-controller
    labels:
      kubernetes.io/arch: amd64
      kubernetes.io/hostname: claimant
      kubernetes.io/os: linux
      node.gardener.cloud/machine-name: claimant
      vcd.gardener.cloud/host: esx-01.esx-01.esx-01.esx-01.esx-01.esx-01.esx-01.esx-0-18908e0f
      vcd.gardener.cloud/placement-policy: Room-A
      vcd.gardener.cloud/vapp: H-N-i-6ac69af8
      vcd.gardener.cloud/vdc: workers
    name: claimant
    resourceVersion: "540"
    uid: 4e9812d2-3177-48f5-90ba-54d85e8f7f61
  spec:
    providerID: vmware-cloud-director://urn:vcloud:vm:1cbbce75-09ab-4229-8fd4-f40366095a4c
  status:
    addresses:
    - address: 10.20.128.4
      type: InternalIP
    - address: 10.21.0.10
      type: InternalIP
    - address: claimant
      type: Hostname
    allocatable:
      cpu: "4"
      memory: 8Gi
      pods: "110"
    capacity:
      cpu: "4"
      memory: 8Gi
      pods: "110"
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
    daemonEndpoints:
      kubeletEndpoint:
        Port: 0
    nodeInfo:
      architecture: amd64
      bootID: 143ef749-8e79-4854-a86c-29829926c82f
      containerRuntimeVersion: ""
      kernelVersion: ""
      kubeProxyVersion: ""
      kubeletVersion: v1.34.0-simulated
      machineID: ""
      operatingSystem: linux
      osImage: ubuntu-24.04
      systemUUID: ""
- apiVersion: v1
  kind: Node
  metadata:
    annotations:
      node.machine.sapcloud.io/last-applied-anno-labels-taints: '{"metadata":{},"spec":{}}'
      vcd.gardener.cloud/gpu-seen: "2026-12-29T10:16:00Z"
    creationTimestamp: "2026-12-29T10:16:00Z"
    finalizers:
    - node.machine.sapcloud.io/machine-controller
    labels:
      kubernetes.io/arch: amd64
      kubernetes.io/hostname: gpu-ready
      kubernetes.io/os: linux
      node.gardener.cloud/machine-name: gpu-ready
      vcd.gardener.cloud/host: esx-01.dc.example
      vcd.gardener.cloud/placement-policy: a100-40c
      vcd.gardener.cloud/vapp: dev
      vcd.gardener.cloud/vdc: workers
    name: gpu-ready
    resourceVersion: "688"
    uid: 212f6d66-f5c6-4583-a352-74c5311dfcab
  spec:
    providerID: vmware-cloud-director://urn:vcloud:vm:6d859444-58e1-44db-9c0c-a4a5bc34f7bc
  status:
    addresses:
    - address: 10.20.0.16
      type: InternalIP
    - address: gpu-ready
      type: Hostname
    allocatable:
      cpu: "4"
      memory: 8Gi
      nvidia.com/gpu: "1"
      pods: "110"
    capacity:
      cpu: "4"
      memory: 8Gi
      nvidia.com/gpu: "1"
      pods: "110"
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
    daemonEndpoints:
      kubeletEndpoint:
        Port: 0
    nodeInfo:
      architecture: amd64
      bootID: 812429f7-4d81-42b8-b42a-3a0d5d0d7bc7
      containerRuntimeVersion: ""
      kernelVersion: ""
      kubeProxyVersion: ""
      kubeletVersion: v1.34.0-simulated
      machineID: ""
      operatingSystem: linux
      osImage: ubuntu-24.04
      systemUUID: ""
- apiVersion: v1
  kind: Node
  metadata:
    annotations:
      node.machine.sapcloud.io/last-applied-anno-labels-taints: '{"metadata":{},"spec":{}}'
    creationTimestamp: "2026-12-29T10:15:53Z"
    finalizers:
    - node.machine.sapcloud.io/machine-controller
    labels:
      kubernetes.io/arch: amd64
      kubernetes.io/hostname: handed-over
      kubernetes.io/os: linux
      node.gardener.cloud/machine-name: handed-over
      vcd.gardener.cloud/host: esx-01.dc.example
      vcd.gardener.cloud/vapp: operators
      vcd.gardener.cloud/vdc: workers
    name: handed-over
    resourceVersion: "612"
    uid: f0a14485-33b8-4f98-a49d-fdec10ef939f
  spec:
    providerID: vmware-cloud-director://urn:vcloud:vm:870fb2ae-35cd-4399-8a20-5e4abaafcadd
  status:
    addresses:
    - address: 10.20.0.13
      type: InternalIP
    - address: handed-over
      type: Hostname
    allocatable:
      cpu: "2"
      memory: 2Gi
      pods: "110"
    capacity:
      cpu: "2"
      memory: 2Gi
      pods: "110"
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
    daemonEndpoints:
      kubeletEndpoint:
        Port: 0
    nodeInfo:
      architecture: amd64
      bootID: 9ff28b75-427e-40e4-97d0-e196d2af7d52
      containerRuntimeVersion: ""
      kernelVersion: ""
      kubeProxyVersion: ""
      kubeletVersion: v1.34.0-simulated
      machineID: ""
      operatingSystem: linux
      osImage: ""
      systemUUID: ""
- apiVersion: v1
  kind: Node
  metadata:
    annotations:
      node.machine.sapcloud.io/last-applied-anno-labels-taints: '{"metadata":{"labels":{"nvidia.com/mig.config":"all-1g.5gb"}},"spec":{}}'
      vcd.gardener.cloud/mig-retries: '{"config":"all-1g.5gb","count":1,"last":"2026-12-29T10:16:03.513654009Z","gaveUp":true}'
    creationTimestamp: "2026-12-29T10:16:02Z"
    finalizers:
    - node.machine.sapcloud.io/machine-controller
    labels:
      kubernetes.io/arch: amd64
      kubernetes.io/hostname: mig-given-up
      kubernetes.io/os: linux
      node.gardener.cloud/machine-name: mig-given-up
      nvidia.com/mig.config: all-1g.5gb
      nvidia.com/mig.config.state: failed
      vcd.gardener.cloud/host: esx-01.dc.example
      vcd.gardener.cloud/placement-policy: a100-40c
      vcd.gardener.cloud/vapp: dev
      vcd.gardener.cloud/vdc: workers
    name: mig-given-up
    resourceVersion: "731"
    uid: 1de1ab36-afe0-4bf7-8a65-7a1ceb28c943
  spec:
    providerID: vmware-cloud-director://urn:vcloud:vm:c11a3422-1df2-469a-b6f1-f71fd3f1c844
    taints:
    - effect: NoSchedule
      key: startup-taint.cluster-autoscaler.kubernetes.io/vcd-gpu
  status:
    addresses:
    - address: 10.20.0.17
      type: InternalIP
    - address: mig-given-up
      type: Hostname
    allocatable:
      cpu: "4"
      memory: 8Gi
      pods: "110"
    capacity:
      cpu: "4"
      memory: 8Gi
      pods: "110"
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
    daemonEndpoints:
      kubeletEndpoint:
        Port: 0
    nodeInfo:
      architecture: amd64
      bootID: 9b878814-772f-4767-9528-cbb8ab588f66
      containerRuntimeVersion: ""
      kernelVersion: ""
      kubeProxyVersion: ""
      kubeletVersion: v1.34.0-simulated
      machineID: ""
      operatingSystem: linux
      osImage: ubuntu-24.04
      systemUUID: ""
- apiVersion: v1
  kind: Node
  metadata:
    annotations:
      node.machine.sapcloud.io/last-applied-anno-labels-taints: '{"metadata":{"labels":{"nvidia.com/mig.config":"all-1g.5gb"}},"spec":{}}'
      vcd.gardener.cloud/mig-retries: '{"config":"all-1g.5gb","count":1,"last":"2026-12-29T10:16:09.779513688Z"}'
    creationTimestamp: "2026-12-29T10:16:09Z"
    finalizers:
    - node.machine.sapcloud.io/machine-controller
    labels:
      kubernetes.io/arch: amd64
      kubernetes.io/hostname: mig-retried
      kubernetes.io/os: linux
      node.gardener.cloud/machine-name: mig-retried
      nvidia.com/mig.config: all-1g.5gb
      nvidia.com/mig.config.state: failed
      vcd.gardener.cloud/host: esx-01.dc.example
      vcd.gardener.cloud/placement-policy: a100-40c
      vcd.gardener.cloud/vapp: dev
      vcd.gardener.cloud/vdc: workers
    name: mig-retried
    resourceVersion: "817"
    uid: f7283920-eac6-4e8b-8860-2036385aa54b
  spec:
    providerID: vmware-cloud-director://urn:vcloud:vm:894e0c74-53b9-4185-835f-77e01f7cd04f
    taints:
    - effect: NoSchedule
      key: startup-taint.cluster-autoscaler.kubernetes.io/vcd-gpu
  status:
    addresses:
    - address: 10.20.0.18
      type: InternalIP
    - address: mig-retried
      type: Hostname
    allocatable:
      cpu: "4"
      memory: 8Gi
      pods: "110"
    capacity:
      cpu: "4"
      memory: 8Gi
      pods: "110"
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
    daemonEndpoints:
      kubeletEndpoint:
        Port: 0
    nodeInfo:
      architecture: amd64
      bootID: 686c2998-fe8b-4df3-8542-9ada60c39729
      containerRuntimeVersion: ""
      kernelVersion: ""
      kubeProxyVersion: ""
      kubeletVersion: v1.34.0-simulated
      machineID: ""
      operatingSystem: linux
      osImage: ubuntu-24.04
      systemUUID: ""
- apiVersion: v1
  kind: Node
  metadata:
    annotations:
      node.machine.sapcloud.io/last-applied-anno-labels-taints: '{"metadata":{},"spec":{}}'
    creationTimestamp: "2026-12-29T10:15:55Z"
    finalizers:
    - node.machine.sapcloud.io/machine-controller
    labels:
      kubernetes.io/arch: amd64
      kubernetes.io/hostname: plain-clone
      kubernetes.io/os: linux
      node.gardener.cloud/machine-name: plain-clone
      vcd.gardener.cloud/host: esx-01.dc.example
      vcd.gardener.cloud/vapp: plain-clone-6e1d0156
      vcd.gardener.cloud/vdc: workers
    name: plain-clone
    resourceVersion: "616"
    uid: 11f12275-0cb3-4c3f-abb9-34b9d3a97b98
  spec:
    providerID: vmware-cloud-director://urn:vcloud:vm:b9abcaa3-57db-4607-94ea-144b02c385bb
  status:
    addresses:
    - address: 10.20.0.14
      type: InternalIP
    - address: plain-clone
      type: Hostname
    allocatable:
      cpu: "2"
      memory: 2Gi
      pods: "110"
    capacity:
      cpu: "2"
      memory: 2Gi
      pods: "110"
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
    daemonEndpoints:
      kubeletEndpoint:
        Port: 0
    nodeInfo:
      architecture: amd64
      bootID: 6c5b8fa0-54aa-48e7-bd95-cb9f93281ef1
      containerRuntimeVersion: ""
      kernelVersion: ""
      kubeProxyVersion: ""
      kubeletVersion: v1.34.0-simulated
      machineID: ""
      operatingSystem: linux
      osImage: ubuntu-24.04
      systemUUID: ""
- apiVersion: v1
  kind: Node
  metadata:
    annotations:
      node.machine.sapcloud.io/last-applied-anno-labels-taints: '{"metadata":{},"spec":{}}'
    creationTimestamp: "2026-12-29T10:15:37Z"
    finalizers:
    - node.machine.sapcloud.io/machine-controller
    labels:
      kubernetes.io/arch: amd64
      kubernetes.io/hostname: repaired
      kubernetes.io/os: linux
      node.gardener.cloud/machine-name: repaired
      vcd.gardener.cloud/host: esx-01.dc.example
      vcd.gardener.cloud/vapp: repaired-6e1d0156
      vcd.gardener.cloud/vdc: workers
    name: repaired
    resourceVersion: "494"
    uid: 88f2ce0f-05cf-4b14-bf3b-eeb5d56351be
  spec:
    providerID: vmware-cloud-director://urn:vcloud:vm:e2b31184-24df-4fbc-846e-98d13bf67aa3
  status:
    addresses:
    - address: 10.20.0.12
      type: InternalIP
    - address: repaired
      type: Hostname
    allocatable:
      cpu: "4"
      memory: 8Gi
      pods: "110"
    capacity:
      cpu: "4"
      memory: 8Gi
      pods: "110"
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
    daemonEndpoints:
      kubeletEndpoint:
        Port: 0
    nodeInfo:
      architecture: amd64
      bootID: 614b8527-ec40-4e73-8f85-52b05a1366f8
      containerRuntimeVersion: ""
      kernelVersion: ""
      kubeProxyVersion: ""
      kubeletVersion: v1.34.0-simulated
      machineID: ""
      operatingSystem: linux
      osImage: ubuntu-24.04
      systemUUID: ""
- apiVersion: v1
  kind: Node
  metadata:
    annotations:
      node.machine.sapcloud.io/last-applied-anno-labels-taints: '{"metadata":{"labels":{"worker.gardener.cloud/pool":"workers"}},"spec":{}}'
    creationTimestamp: "2026-12-29T10:16:18Z"
    finalizers:
    - node.machine.sapcloud.io/machine-controller
    labels:
      kubernetes.io/arch: amd64
      kubernetes.io/hostname: starved-6f4f9-wdqpn
      kubernetes.io/os: linux
      node.gardener.cloud/machine-name: starved-6f4f9-wdqpn
      vcd.gardener.cloud/host: esx-01.dc.example
      vcd.gardener.cloud/placement-policy: a100-40c
      vcd.gardener.cloud/vapp: dev
      vcd.gardener.cloud/vdc: workers
      worker.gardener.cloud/pool: workers
    name: starved-6f4f9-wdqpn
    resourceVersion: "923"
    uid: d6dcffe3-2242-4a46-9576-141686041f96
  spec:
    providerID: vmware-cloud-director://urn:vcloud:vm:1e75103f-a753-41df-8c4a-5664a6a983dc
    taints:
    - effect: NoSchedule
      key: startup-taint.cluster-autoscaler.kubernetes.io/vcd-gpu
  status:
    addresses:
    - address: 10.20.0.19
      type: InternalIP
    - address: starved-6f4f9-wdqpn
      type: Hostname
    allocatable:
      cpu: "4"
      memory: 8Gi
      pods: "110"
    capacity:
      cpu: "4"
      memory: 8Gi
      pods: "110"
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
    daemonEndpoints:
      kubeletEndpoint:
        Port: 0
    nodeInfo:
      architecture: amd64
      bootID: f5f6b185-2172-465b-b19e-3365f6438de1
      containerRuntimeVersion: ""
      kernelVersion: ""
      kubeProxyVersion: ""
      kubeletVersion: v1.34.0-simulated
      machineID: ""
      operatingSystem: linux
      osImage: ubuntu-24.04
      systemUUID: ""
- apiVersion: v1
  kind: Node
  metadata:
    annotations:
      node.machine.sapcloud.io/last-applied-anno-labels-taints: '{"metadata":{},"spec":{}}'
    creationTimestamp: "2026-12-29T10:15:37Z"
    finalizers:
    - node.machine.sapcloud.io/machine-controller
    labels:
      kubernetes.io/arch: amd64
      kubernetes.io/hostname: vanished
      kubernetes.io/os: linux
      node.gardener.cloud/machine-name: vanished
      vcd.gardener.cloud/host: esx-01.dc.example
      vcd.gardener.cloud/vapp: vanished-6e1d0156
      vcd.gardener.cloud/vdc: workers
    name: vanished
    resourceVersion: "948"
    uid: 487d388a-9f34-4377-9f6a-a9ede00d1d74
  spec:
    providerID: vmware-cloud-director://urn:vcloud:vm:e848e901-6843-4eec-aad3-7c9e1c6abc13
    taints:
    - effect: NoSchedule
      key: node.kubernetes.io/unreachable
    - effect: NoExecute
      key: node.kubernetes.io/unreachable
      timeAdded: "2026-12-29T10:16:23Z"
  status:
    addresses:
    - address: 10.20.0.10
      type: InternalIP
    - address: vanished
      type: Hostname
    allocatable:
      cpu: "4"
      memory: 8Gi
      pods: "110"
    capacity:
      cpu: "4"
      memory: 8Gi
      pods: "110"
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
    daemonEndpoints:
      kubeletEndpoint:
        Port: 0
    nodeInfo:
      architecture: amd64
      bootID: 39eb5944-0449-4775-a22a-177c54779d7d
      containerRuntimeVersion: ""
      kernelVersion: ""
      kubeProxyVersion: ""
      kubeletVersion: v1.34.0-simulated
      machineID: ""
      operatingSystem: linux
      osImage: ubuntu-24.04
      systemUUID: ""
kind: List
metadata:
  resourceVersion: ""
