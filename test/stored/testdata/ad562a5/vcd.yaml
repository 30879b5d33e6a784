inventory:
  fast storage: 4b31d47a-6e93-42fb-9e1b-eda709e69bc2
  network: 787f6d47-1467-4d45-b823-453b804e61e6
  other network: d4d8886e-35c5-4f73-9b79-160477cd3aa3
  placement policy: 36b91364-3e24-49fd-b6d9-d00763fb2f03
  sizing policy: 725cbe6c-59a6-4410-b8db-7c81580336c8
  storage: 93092395-c72e-4747-95c0-dc8b70f5f36f
  template: 169e1cf7-cbe2-46c0-b94a-d3ae2103c7b5
  user: 0319dd3b-9680-428a-8e16-ae79898c1d24
  vGPU policy: 1ac942e9-08e7-4867-be06-19b8e0a4c314
  vdc: 0fa498db-6c34-456c-8df9-de05fb02d17d
rules:
- mandatory: false
  name: a-worker-pool-whose-name-is-longer-than-the-sixty-characters-49adebfaa6e3a44a
  vms:
  - claimant
  - by-ovf
- mandatory: true
  name: plain-287b33aaaab1d108
  vms:
  - handed-over
  - plain-clone
url: https://127.0.0.1:41047
vApps:
- description: vcd.gardener.cloud/v1 owner="shoot--dev--vcd/dev"
  name: Hà Nội
- description: vcd.gardener.cloud/v1 owner="shoot--dev--vcd/dev"
  name: by-guestinfo-6e1d0156
- description: vcd.gardener.cloud/v1 owner="shoot--dev--vcd/dev"
  name: dev
- description: ""
  name: operators
- description: vcd.gardener.cloud/v1 owner="shoot--dev--vcd/dev"
  name: plain-clone-6e1d0156
- description: vcd.gardener.cloud/v1 owner="shoot--dev--vcd/dev"
  name: repaired-6e1d0156
- description: vcd.gardener.cloud/v1 owner="shoot--dev--vcd/dev"
  name: standby-llj8dxm6jc-6e1d0156
- description: vcd.gardener.cloud/v1 owner="shoot--dev--vcd/dev"
  name: unstarted-6e1d0156
- description: vcd.gardener.cloud/v1 owner="shoot--dev--vcd/dev"
  name: untagged-6e1d0156
- description: vcd.gardener.cloud/v1 owner="shoot--dev--vcd/dev"
  name: vanished-6e1d0156
vms:
- description: vcd.gardener.cloud/v1 owner="shoot--dev--vcd/dev" machine="by-guestinfo"
  extraConfig:
    disk.enableUUID: "TRUE"
    guestinfo.metadata: eyJpbnN0YW5jZS1pZCI6ImMwMjBhYmQwLTA5ODctNDljMy1hNTViLTk5MzJmZDZjMWM4ZCIsImxvY2FsLWhvc3RuYW1lIjoiYnktZ3Vlc3RpbmZvIiwibmV0d29yayI6eyJ2ZXJzaW9uIjoyLCJldGhlcm5ldHMiOnsibmljMCI6eyJtYXRjaCI6eyJtYWNhZGRyZXNzIjoiMDA6NTA6NTY6MDA6MDA6MDIifSwiZGhjcDQiOmZhbHNlLCJhZGRyZXNzZXMiOlsiMTAuMjAuMC4xMS8xNiJdLCJyb3V0ZXMiOlt7InRvIjoiMC4wLjAuMC8wIiwidmlhIjoiMTAuMjAuMC4xIn1dLCJuYW1lc2VydmVycyI6eyJhZGRyZXNzZXMiOlsiMTAuMjAuMC4yIiwiMTAuMjAuMC4zIl0sInNlYXJjaCI6WyJhY21lLmV4YW1wbGUiXX19fX19
    guestinfo.metadata.encoding: base64
    guestinfo.userdata: I2Nsb3VkLWNvbmZpZwp3cml0ZV9maWxlczoKICAtIHBhdGg6IC92YXIvbGliL25vZGUvYm9vdHN0cmFwLXRva2VuCiAgICBwZXJtaXNzaW9uczogIjA2MDAiCiAgICBjb250ZW50OiA3NDY5NmUubXc5c2FxdmRoN3Brank1ZgogIC0gcGF0aDogL3Zhci9saWIvbm9kZS9tYWNoaW5lLW5hbWUKICAgIGNvbnRlbnQ6IGJ5LWd1ZXN0aW5mbwpydW5jbWQ6CiAgLSBbc3lzdGVtY3RsLCBlbmFibGUsIC0tbm93LCBrdWJlbGV0XQo=
    guestinfo.userdata.encoding: base64
  host: esx-01.dc.example
  id: c020abd0-0987-49c3-a55b-9932fd6c1c8d
  metadata:
    cost-centre: "4711"
    vcd.gardener.cloud/class: own
    vcd.gardener.cloud/machine: by-guestinfo
    vcd.gardener.cloud/owner: shoot--dev--vcd/dev
    vcd.gardener.cloud/pool: workers
    vcd.gardener.cloud/vm-id: c020abd0-0987-49c3-a55b-9932fd6c1c8d
    vcd.gardener.cloud/zone: zone-a
  name: by-guestinfo
  nics:
  - dhcp: false
    network: nodes
    primary: true
  poweredOn: true
  properties:
    hostname: ubuntuguest
    instance-id: id-ovf
    seedfrom: ""
    user-data: ""
  template: ubuntu-24.04
  vApp: by-guestinfo-6e1d0156
- description: vcd.gardener.cloud/v1 owner="shoot--dev--vcd/dev" machine="by-ignition"
  extraConfig:
    disk.enableUUID: "TRUE"
    guestinfo.ignition.config.data: eyJpZ25pdGlvbiI6IHsidmVyc2lvbiI6ICIzLjMuMCJ9fQ==
    guestinfo.ignition.config.data.encoding: base64
    guestinfo.metadata: eyJpbnN0YW5jZS1pZCI6ImU5MzUyYjRkLTRjMzUtNGFmNS04OGM3LTY1NTZlYzZmOGM4MiIsImxvY2FsLWhvc3RuYW1lIjoiYnktaWduaXRpb24iLCJuZXR3b3JrIjp7InZlcnNpb24iOjIsImV0aGVybmV0cyI6eyJuaWMwIjp7Im1hdGNoIjp7Im1hY2FkZHJlc3MiOiIwMDo1MDo1NjowMDowMDoxMyJ9LCJkaGNwNCI6ZmFsc2UsImFkZHJlc3NlcyI6WyIxMC4yMC4wLjIwLzE2Il0sInJvdXRlcyI6W3sidG8iOiIwLjAuMC4wLzAiLCJ2aWEiOiIxMC4yMC4wLjEifV0sIm5hbWVzZXJ2ZXJzIjp7ImFkZHJlc3NlcyI6WyIxMC4yMC4wLjIiLCIxMC4yMC4wLjMiXSwic2VhcmNoIjpbImFjbWUuZXhhbXBsZSJdfX19fX0=
    guestinfo.metadata.encoding: base64
  host: esx-01.dc.example
  id: e9352b4d-4c35-4af5-88c7-6556ec6f8c82
  metadata:
    vcd.gardener.cloud/class: ignition
    vcd.gardener.cloud/machine: by-ignition
    vcd.gardener.cloud/owner: shoot--dev--vcd/dev
    vcd.gardener.cloud/pool: workers
    vcd.gardener.cloud/vm-id: e9352b4d-4c35-4af5-88c7-6556ec6f8c82
    vcd.gardener.cloud/zone: zone-a
  name: by-ignition
  nics:
  - dhcp: false
    network: nodes
    primary: true
  poweredOn: true
  properties:
    hostname: ubuntuguest
    instance-id: id-ovf
    seedfrom: ""
    user-data: ""
  template: ubuntu-24.04
  vApp: dev
- description: vcd.gardener.cloud/v1 owner="shoot--dev--vcd/dev" machine="by-ovf"
  extraConfig:
    disk.enableUUID: "TRUE"
  host: esx-01.dc.example
  id: 8834c1c0-12ec-491c-b5e0-d31ebad5f4bd
  metadata:
    vcd.gardener.cloud/class: full
    vcd.gardener.cloud/machine: by-ovf
    vcd.gardener.cloud/owner: shoot--dev--vcd/dev
    vcd.gardener.cloud/pool: a-worker-pool-whose-name-is-longer-than-the-sixty-characters-of-a-rule
    vcd.gardener.cloud/vm-id: 8834c1c0-12ec-491c-b5e0-d31ebad5f4bd
    vcd.gardener.cloud/zone: zone-a
  name: by-ovf
  nics:
  - dhcp: true
    network: nodes
    primary: true
  - dhcp: false
    network: storage
    primary: false
  placementPolicy: Room A
  poweredOn: true
  properties:
    hostname: by-ovf
    instance-id: 8834c1c0-12ec-491c-b5e0-d31ebad5f4bd
    network-config: eyJuZXR3b3JrIjp7InZlcnNpb24iOjIsImV0aGVybmV0cyI6eyJuaWMwIjp7Im1hdGNoIjp7Im1hY2FkZHJlc3MiOiIwMDo1MDo1NjowMDowMDowNiJ9LCJkaGNwNCI6dHJ1ZX0sIm5pYzEiOnsibWF0Y2giOnsibWFjYWRkcmVzcyI6IjAwOjUwOjU2OjAwOjAwOjA3In0sImRoY3A0IjpmYWxzZSwiYWRkcmVzc2VzIjpbIjEwLjIxLjAuMTEvMTYiXX19fX0=
    seedfrom: ""
    user-data: I2Nsb3VkLWNvbmZpZwp3cml0ZV9maWxlczoKICAtIHBhdGg6IC92YXIvbGliL25vZGUvYm9vdHN0cmFwLXRva2VuCiAgICBwZXJtaXNzaW9uczogIjA2MDAiCiAgICBjb250ZW50OiA3OTJkNmYuN2FkZmpzMTN4c2R0azI3ZQogIC0gcGF0aDogL3Zhci9saWIvbm9kZS9tYWNoaW5lLW5hbWUKICAgIGNvbnRlbnQ6IGJ5LW92ZgpydW5jbWQ6CiAgLSBbc3lzdGVtY3RsLCBlbmFibGUsIC0tbm93LCBrdWJlbGV0XQo=
  template: ubuntu-24.04
  vApp: Hà Nội
- description: vcd.gardener.cloud/v1 owner="shoot--dev--vcd/dev" machine="claimant"
  extraConfig:
    disk.enableUUID: "TRUE"
  host: esx-01.esx-01.esx-01.esx-01.esx-01.esx-01.esx-01.esx-01.esx-01.example
  id: 1cbbce75-09ab-4229-8fd4-f40366095a4c
  metadata:
    vcd.gardener.cloud/class: full
    vcd.gardener.cloud/machine: claimant
    vcd.gardener.cloud/owner: shoot--dev--vcd/dev
    vcd.gardener.cloud/pool: a-worker-pool-whose-name-is-longer-than-the-sixty-characters-of-a-rule
    vcd.gardener.cloud/standby: claimed
    vcd.gardener.cloud/vm-id: 1cbbce75-09ab-4229-8fd4-f40366095a4c
    vcd.gardener.cloud/zone: zone-a
  name: claimant
  nics:
  - dhcp: true
    network: nodes
    primary: true
  - dhcp: false
    network: storage
    primary: false
  placementPolicy: Room A
  poweredOn: true
  properties:
    hostname: claimant
    instance-id: 1cbbce75-09ab-4229-8fd4-f40366095a4c
    network-config: eyJuZXR3b3JrIjp7InZlcnNpb24iOjIsImV0aGVybmV0cyI6eyJuaWMwIjp7Im1hdGNoIjp7Im1hY2FkZHJlc3MiOiIwMDo1MDo1NjowMDowMDowNCJ9LCJkaGNwNCI6dHJ1ZX0sIm5pYzEiOnsibWF0Y2giOnsibWFjYWRkcmVzcyI6IjAwOjUwOjU2OjAwOjAwOjA1In0sImRoY3A0IjpmYWxzZSwiYWRkcmVzc2VzIjpbIjEwLjIxLjAuMTAvMTYiXX19fX0=
    seedfrom: ""
    user-data: I2Nsb3VkLWNvbmZpZwp3cml0ZV9maWxlczoKICAtIHBhdGg6IC92YXIvbGliL25vZGUvYm9vdHN0cmFwLXRva2VuCiAgICBwZXJtaXNzaW9uczogIjA2MDAiCiAgICBjb250ZW50OiA2OTZkNjEuZ3Z3NWNzZHMxMHRla290MAogIC0gcGF0aDogL3Zhci9saWIvbm9kZS9tYWNoaW5lLW5hbWUKICAgIGNvbnRlbnQ6IGNsYWltYW50CnJ1bmNtZDoKICAtIFtzeXN0ZW1jdGwsIGVuYWJsZSwgLS1ub3csIGt1YmVsZXRdCg==
  template: ubuntu-24.04
  vApp: Hà Nội
- description: vcd.gardener.cloud/v1 owner="shoot--dev--vcd/dev" machine="gpu-ready"
  extraConfig:
    disk.enableUUID: "TRUE"
    guestinfo.metadata: eyJpbnN0YW5jZS1pZCI6IjZkODU5NDQ0LTU4ZTEtNDRkYi05YzBjLWE0YTViYzM0ZjdiYyIsImxvY2FsLWhvc3RuYW1lIjoiZ3B1LXJlYWR5IiwibmV0d29yayI6eyJ2ZXJzaW9uIjoyLCJldGhlcm5ldHMiOnsibmljMCI6eyJtYXRjaCI6eyJtYWNhZGRyZXNzIjoiMDA6NTA6NTY6MDA6MDA6MGQifSwiZGhjcDQiOmZhbHNlLCJhZGRyZXNzZXMiOlsiMTAuMjAuMC4xNi8xNiJdLCJyb3V0ZXMiOlt7InRvIjoiMC4wLjAuMC8wIiwidmlhIjoiMTAuMjAuMC4xIn1dLCJuYW1lc2VydmVycyI6eyJhZGRyZXNzZXMiOlsiMTAuMjAuMC4yIiwiMTAuMjAuMC4zIl0sInNlYXJjaCI6WyJhY21lLmV4YW1wbGUiXX19fX19
    guestinfo.metadata.encoding: base64
    guestinfo.userdata: I2Nsb3VkLWNvbmZpZwp3cml0ZV9maWxlczoKICAtIHBhdGg6IC92YXIvbGliL25vZGUvYm9vdHN0cmFwLXRva2VuCiAgICBwZXJtaXNzaW9uczogIjA2MDAiCiAgICBjb250ZW50OiA3MjY1NjEueWh6Ynd1OXRsM2RhM2U2ZgogIC0gcGF0aDogL3Zhci9saWIvbm9kZS9tYWNoaW5lLW5hbWUKICAgIGNvbnRlbnQ6IGdwdS1yZWFkeQpydW5jbWQ6CiAgLSBbc3lzdGVtY3RsLCBlbmFibGUsIC0tbm93LCBrdWJlbGV0XQo=
    guestinfo.userdata.encoding: base64
  gpuPolicy: a100-40c
  host: esx-01.dc.example
  id: 6d859444-58e1-44db-9c0c-a4a5bc34f7bc
  metadata:
    vcd.gardener.cloud/class: gpu
    vcd.gardener.cloud/machine: gpu-ready
    vcd.gardener.cloud/owner: shoot--dev--vcd/dev
    vcd.gardener.cloud/pool: workers
    vcd.gardener.cloud/vm-id: 6d859444-58e1-44db-9c0c-a4a5bc34f7bc
    vcd.gardener.cloud/zone: zone-a
  name: gpu-ready
  nics:
  - dhcp: false
    network: nodes
    primary: true
  poweredOn: true
  properties:
    hostname: ubuntuguest
    instance-id: id-ovf
    seedfrom: ""
    user-data: ""
  template: ubuntu-24.04
  vApp: dev
- description: vcd.gardener.cloud/v1 owner="shoot--dev--vcd/dev" machine="handed-over"
  extraConfig:
    disk.enableUUID: "TRUE"
    guestinfo.metadata: eyJpbnN0YW5jZS1pZCI6Ijg3MGZiMmFlLTM1Y2QtNDM5OS04YTIwLTVlNGFiYWFmY2FkZCIsImxvY2FsLWhvc3RuYW1lIjoiaGFuZGVkLW92ZXIiLCJuZXR3b3JrIjp7InZlcnNpb24iOjIsImV0aGVybmV0cyI6eyJuaWMwIjp7Im1hdGNoIjp7Im1hY2FkZHJlc3MiOiIwMDo1MDo1NjowMDowMDowYSJ9LCJkaGNwNCI6ZmFsc2UsImFkZHJlc3NlcyI6WyIxMC4yMC4wLjEzLzE2Il0sInJvdXRlcyI6W3sidG8iOiIwLjAuMC4wLzAiLCJ2aWEiOiIxMC4yMC4wLjEifV0sIm5hbWVzZXJ2ZXJzIjp7ImFkZHJlc3NlcyI6WyIxMC4yMC4wLjIiLCIxMC4yMC4wLjMiXSwic2VhcmNoIjpbImFjbWUuZXhhbXBsZSJdfX19fX0=
    guestinfo.metadata.encoding: base64
    guestinfo.userdata: I2Nsb3VkLWNvbmZpZwp3cml0ZV9maWxlczoKICAtIHBhdGg6IC92YXIvbGliL25vZGUvYm9vdHN0cmFwLXRva2VuCiAgICBwZXJtaXNzaW9uczogIjA2MDAiCiAgICBjb250ZW50OiAyZDZmNzYucTM5NTBnaWZ6N2NkcmxlNAogIC0gcGF0aDogL3Zhci9saWIvbm9kZS9tYWNoaW5lLW5hbWUKICAgIGNvbnRlbnQ6IGhhbmRlZC1vdmVyCnJ1bmNtZDoKICAtIFtzeXN0ZW1jdGwsIGVuYWJsZSwgLS1ub3csIGt1YmVsZXRdCg==
    guestinfo.userdata.encoding: base64
  host: esx-01.dc.example
  id: 870fb2ae-35cd-4399-8a20-5e4abaafcadd
  metadata:
    vcd.gardener.cloud/class: plain
    vcd.gardener.cloud/hand-over: claimed
    vcd.gardener.cloud/machine: handed-over
    vcd.gardener.cloud/owner: shoot--dev--vcd/dev
    vcd.gardener.cloud/pool: plain
    vcd.gardener.cloud/standby: claimed
    vcd.gardener.cloud/vm-id: 870fb2ae-35cd-4399-8a20-5e4abaafcadd
    vcd.gardener.cloud/zone: zone-a
  name: handed-over
  nics:
  - dhcp: false
    network: nodes
    primary: true
  poweredOn: true
  properties:
    hostname: ubuntuguest
    instance-id: id-ovf
    seedfrom: ""
    user-data: ""
  template: ""
  vApp: operators
- description: vcd.gardener.cloud/v1 owner="shoot--dev--vcd/dev" machine="mig-given-up"
  extraConfig:
    disk.enableUUID: "TRUE"
    guestinfo.metadata: eyJpbnN0YW5jZS1pZCI6ImMxMWEzNDIyLTFkZjItNDY5YS1iNmYxLWY3MWZkM2YxYzg0NCIsImxvY2FsLWhvc3RuYW1lIjoibWlnLWdpdmVuLXVwIiwibmV0d29yayI6eyJ2ZXJzaW9uIjoyLCJldGhlcm5ldHMiOnsibmljMCI6eyJtYXRjaCI6eyJtYWNhZGRyZXNzIjoiMDA6NTA6NTY6MDA6MDA6MGUifSwiZGhjcDQiOmZhbHNlLCJhZGRyZXNzZXMiOlsiMTAuMjAuMC4xNy8xNiJdLCJyb3V0ZXMiOlt7InRvIjoiMC4wLjAuMC8wIiwidmlhIjoiMTAuMjAuMC4xIn1dLCJuYW1lc2VydmVycyI6eyJhZGRyZXNzZXMiOlsiMTAuMjAuMC4yIiwiMTAuMjAuMC4zIl0sInNlYXJjaCI6WyJhY21lLmV4YW1wbGUiXX19fX19
    guestinfo.metadata.encoding: base64
    guestinfo.userdata: I2Nsb3VkLWNvbmZpZwp3cml0ZV9maWxlczoKICAtIHBhdGg6IC92YXIvbGliL25vZGUvYm9vdHN0cmFwLXRva2VuCiAgICBwZXJtaXNzaW9uczogIjA2MDAiCiAgICBjb250ZW50OiA2NTZlMmQudG4xN3FjMmMwaWh2enJhZQogIC0gcGF0aDogL3Zhci9saWIvbm9kZS9tYWNoaW5lLW5hbWUKICAgIGNvbnRlbnQ6IG1pZy1naXZlbi11cApydW5jbWQ6CiAgLSBbc3lzdGVtY3RsLCBlbmFibGUsIC0tbm93LCBrdWJlbGV0XQo=
    guestinfo.userdata.encoding: base64
  gpuPolicy: a100-40c
  host: esx-01.dc.example
  id: c11a3422-1df2-469a-b6f1-f71fd3f1c844
  metadata:
    vcd.gardener.cloud/class: gpu
    vcd.gardener.cloud/machine: mig-given-up
    vcd.gardener.cloud/owner: shoot--dev--vcd/dev
    vcd.gardener.cloud/pool: workers
    vcd.gardener.cloud/vm-id: c11a3422-1df2-469a-b6f1-f71fd3f1c844
    vcd.gardener.cloud/zone: zone-a
  name: mig-given-up
  nics:
  - dhcp: false
    network: nodes
    primary: true
  poweredOn: true
  properties:
    hostname: ubuntuguest
    instance-id: id-ovf
    seedfrom: ""
    user-data: ""
  template: ubuntu-24.04
  vApp: dev
- description: vcd.gardener.cloud/v1 owner="shoot--dev--vcd/dev" machine="mig-retried"
  extraConfig:
    disk.enableUUID: "TRUE"
    guestinfo.metadata: eyJpbnN0YW5jZS1pZCI6Ijg5NGUwYzc0LTUzYjktNDE4NS04MzVmLTc3ZTAxZjdjZDA0ZiIsImxvY2FsLWhvc3RuYW1lIjoibWlnLXJldHJpZWQiLCJuZXR3b3JrIjp7InZlcnNpb24iOjIsImV0aGVybmV0cyI6eyJuaWMwIjp7Im1hdGNoIjp7Im1hY2FkZHJlc3MiOiIwMDo1MDo1NjowMDowMDowZiJ9LCJkaGNwNCI6ZmFsc2UsImFkZHJlc3NlcyI6WyIxMC4yMC4wLjE4LzE2Il0sInJvdXRlcyI6W3sidG8iOiIwLjAuMC4wLzAiLCJ2aWEiOiIxMC4yMC4wLjEifV0sIm5hbWVzZXJ2ZXJzIjp7ImFkZHJlc3NlcyI6WyIxMC4yMC4wLjIiLCIxMC4yMC4wLjMiXSwic2VhcmNoIjpbImFjbWUuZXhhbXBsZSJdfX19fX0=
    guestinfo.metadata.encoding: base64
    guestinfo.userdata: I2Nsb3VkLWNvbmZpZwp3cml0ZV9maWxlczoKICAtIHBhdGg6IC92YXIvbGliL25vZGUvYm9vdHN0cmFwLXRva2VuCiAgICBwZXJtaXNzaW9uczogIjA2MDAiCiAgICBjb250ZW50OiA3NDcyNjkuMTBpNXFyeThoNHJvMmMxcwogIC0gcGF0aDogL3Zhci9saWIvbm9kZS9tYWNoaW5lLW5hbWUKICAgIGNvbnRlbnQ6IG1pZy1yZXRyaWVkCnJ1bmNtZDoKICAtIFtzeXN0ZW1jdGwsIGVuYWJsZSwgLS1ub3csIGt1YmVsZXRdCg==
    guestinfo.userdata.encoding: base64
  gpuPolicy: a100-40c
  host: esx-01.dc.example
  id: 894e0c74-53b9-4185-835f-77e01f7cd04f
  metadata:
    vcd.gardener.cloud/class: gpu
    vcd.gardener.cloud/machine: mig-retried
    vcd.gardener.cloud/owner: shoot--dev--vcd/dev
    vcd.gardener.cloud/pool: workers
    vcd.gardener.cloud/vm-id: 894e0c74-53b9-4185-835f-77e01f7cd04f
    vcd.gardener.cloud/zone: zone-a
  name: mig-retried
  nics:
  - dhcp: false
    network: nodes
    primary: true
  poweredOn: true
  properties:
    hostname: ubuntuguest
    instance-id: id-ovf
    seedfrom: ""
    user-data: ""
  template: ubuntu-24.04
  vApp: dev
- description: vcd.gardener.cloud/v1 owner="shoot--dev--vcd/dev" machine="plain-clone"
  extraConfig:
    disk.enableUUID: "TRUE"
    guestinfo.metadata: eyJpbnN0YW5jZS1pZCI6ImI5YWJjYWEzLTU3ZGItNDYwNy05NGVhLTE0NGIwMmMzODViYiIsImxvY2FsLWhvc3RuYW1lIjoicGxhaW4tY2xvbmUiLCJuZXR3b3JrIjp7InZlcnNpb24iOjIsImV0aGVybmV0cyI6eyJuaWMwIjp7Im1hdGNoIjp7Im1hY2FkZHJlc3MiOiIwMDo1MDo1NjowMDowMDowYiJ9LCJkaGNwNCI6ZmFsc2UsImFkZHJlc3NlcyI6WyIxMC4yMC4wLjE0LzE2Il0sInJvdXRlcyI6W3sidG8iOiIwLjAuMC4wLzAiLCJ2aWEiOiIxMC4yMC4wLjEifV0sIm5hbWVzZXJ2ZXJzIjp7ImFkZHJlc3NlcyI6WyIxMC4yMC4wLjIiLCIxMC4yMC4wLjMiXSwic2VhcmNoIjpbImFjbWUuZXhhbXBsZSJdfX19fX0=
    guestinfo.metadata.encoding: base64
    guestinfo.userdata: I2Nsb3VkLWNvbmZpZwp3cml0ZV9maWxlczoKICAtIHBhdGg6IC92YXIvbGliL25vZGUvYm9vdHN0cmFwLXRva2VuCiAgICBwZXJtaXNzaW9uczogIjA2MDAiCiAgICBjb250ZW50OiA2MzZjNmYudW9oeWExMjk5cDRta2J1MAogIC0gcGF0aDogL3Zhci9saWIvbm9kZS9tYWNoaW5lLW5hbWUKICAgIGNvbnRlbnQ6IHBsYWluLWNsb25lCnJ1bmNtZDoKICAtIFtzeXN0ZW1jdGwsIGVuYWJsZSwgLS1ub3csIGt1YmVsZXRdCg==
    guestinfo.userdata.encoding: base64
  host: esx-01.dc.example
  id: b9abcaa3-57db-4607-94ea-144b02c385bb
  metadata:
    vcd.gardener.cloud/class: plain
    vcd.gardener.cloud/machine: plain-clone
    vcd.gardener.cloud/owner: shoot--dev--vcd/dev
    vcd.gardener.cloud/pool: plain
    vcd.gardener.cloud/vm-id: b9abcaa3-57db-4607-94ea-144b02c385bb
    vcd.gardener.cloud/zone: zone-a
  name: plain-clone
  nics:
  - dhcp: false
    network: nodes
    primary: true
  poweredOn: true
  properties:
    hostname: ubuntuguest
    instance-id: id-ovf
    seedfrom: ""
    user-data: ""
  template: ubuntu-24.04
  vApp: plain-clone-6e1d0156
- description: vcd.gardener.cloud/v1 owner="shoot--dev--vcd/dev" machine="repaired"
  extraConfig:
    disk.enableUUID: "TRUE"
    guestinfo.metadata: eyJpbnN0YW5jZS1pZCI6ImUyYjMxMTg0LTI0ZGYtNGZiYy04NDZlLTk4ZDEzYmY2N2FhMyIsImxvY2FsLWhvc3RuYW1lIjoicmVwYWlyZWQiLCJuZXR3b3JrIjp7InZlcnNpb24iOjIsImV0aGVybmV0cyI6eyJuaWMwIjp7Im1hdGNoIjp7Im1hY2FkZHJlc3MiOiIwMDo1MDo1NjowMDowMDowMyJ9LCJkaGNwNCI6ZmFsc2UsImFkZHJlc3NlcyI6WyIxMC4yMC4wLjEyLzE2Il0sInJvdXRlcyI6W3sidG8iOiIwLjAuMC4wLzAiLCJ2aWEiOiIxMC4yMC4wLjEifV0sIm5hbWVzZXJ2ZXJzIjp7ImFkZHJlc3NlcyI6WyIxMC4yMC4wLjIiLCIxMC4yMC4wLjMiXSwic2VhcmNoIjpbImFjbWUuZXhhbXBsZSJdfX19fX0=
    guestinfo.metadata.encoding: base64
    guestinfo.userdata: I2Nsb3VkLWNvbmZpZwp3cml0ZV9maWxlczoKICAtIHBhdGg6IC92YXIvbGliL25vZGUvYm9vdHN0cmFwLXRva2VuCiAgICBwZXJtaXNzaW9uczogIjA2MDAiCiAgICBjb250ZW50OiA2MTY5NzIudmlrcndpdmo0ZmJvdWZucQogIC0gcGF0aDogL3Zhci9saWIvbm9kZS9tYWNoaW5lLW5hbWUKICAgIGNvbnRlbnQ6IHJlcGFpcmVkCnJ1bmNtZDoKICAtIFtzeXN0ZW1jdGwsIGVuYWJsZSwgLS1ub3csIGt1YmVsZXRdCg==
    guestinfo.userdata.encoding: base64
  host: esx-01.dc.example
  id: e2b31184-24df-4fbc-846e-98d13bf67aa3
  metadata:
    cost-centre: "4711"
    vcd.gardener.cloud/class: own
    vcd.gardener.cloud/machine: repaired
    vcd.gardener.cloud/owner: shoot--dev--vcd/dev
    vcd.gardener.cloud/pool: workers
    vcd.gardener.cloud/vm-id: e2b31184-24df-4fbc-846e-98d13bf67aa3
    vcd.gardener.cloud/zone: zone-a
  name: repaired
  nics:
  - dhcp: false
    network: nodes
    primary: true
  poweredOn: true
  properties:
    hostname: ubuntuguest
    instance-id: id-ovf
    seedfrom: ""
    user-data: ""
  template: ubuntu-24.04
  vApp: repaired-6e1d0156
- description: vcd.gardener.cloud/v1 owner="shoot--dev--vcd/dev" machine="standby-2jfhm95z7d"
  host: esx-01.dc.example
  id: afba6ab3-b7fd-4b1b-986e-74199dcfcdfc
  metadata:
    vcd.gardener.cloud/class: shrinking
    vcd.gardener.cloud/machine: standby-2jfhm95z7d
    vcd.gardener.cloud/owner: shoot--dev--vcd/dev
    vcd.gardener.cloud/standby: retired
    vcd.gardener.cloud/vm-id: afba6ab3-b7fd-4b1b-986e-74199dcfcdfc
  name: standby-2jfhm95z7d
  nics:
  - dhcp: false
    network: nodes
    primary: true
  poweredOn: false
  properties:
    hostname: ubuntuguest
    instance-id: id-ovf
    seedfrom: ""
    user-data: ""
  template: ubuntu-24.04
  vApp: dev
- description: vcd.gardener.cloud/v1 owner="shoot--dev--vcd/dev" machine="standby-9kjp5k5ptn"
  host: esx-01.dc.example
  id: 305e69e3-00ef-4305-a8dc-d273afbd38fc
  metadata:
    vcd.gardener.cloud/class: full
    vcd.gardener.cloud/machine: standby-9kjp5k5ptn
    vcd.gardener.cloud/owner: shoot--dev--vcd/dev
    vcd.gardener.cloud/standby: v1:5499cd3dadebfc53
    vcd.gardener.cloud/vm-id: 305e69e3-00ef-4305-a8dc-d273afbd38fc
  name: standby-9kjp5k5ptn
  nics:
  - dhcp: true
    network: nodes
    primary: true
  - dhcp: false
    network: storage
    primary: false
  placementPolicy: Room A
  poweredOn: false
  properties:
    hostname: ubuntuguest
    instance-id: id-ovf
    seedfrom: ""
    user-data: ""
  template: ubuntu-24.04
  vApp: Hà Nội
- description: vcd.gardener.cloud/v1 owner="shoot--dev--vcd/dev" machine="standby-llj8dxm6jc"
  host: esx-01.dc.example
  id: 4ce45d8e-44cb-424b-9e72-70cbb66e3116
  metadata:
    vcd.gardener.cloud/class: spare
    vcd.gardener.cloud/machine: standby-llj8dxm6jc
    vcd.gardener.cloud/owner: shoot--dev--vcd/dev
    vcd.gardener.cloud/standby: v1:a7d8b0c4e3004906
    vcd.gardener.cloud/vm-id: 4ce45d8e-44cb-424b-9e72-70cbb66e3116
  name: standby-llj8dxm6jc
  nics:
  - dhcp: false
    network: nodes
    primary: true
  poweredOn: false
  properties:
    hostname: ubuntuguest
    instance-id: id-ovf
    seedfrom: ""
    user-data: ""
  template: ubuntu-24.04
  vApp: standby-llj8dxm6jc-6e1d0156
- description: vcd.gardener.cloud/v1 owner="shoot--dev--vcd/dev" machine="standby-qpj4xtn7vw"
  host: esx-01.dc.example
  id: f5d5fd2a-f9e6-4862-ae9f-b2d203d7ec61
  name: standby-qpj4xtn7vw
  nics:
  - dhcp: false
    network: nodes
    primary: true
  poweredOn: false
  properties:
    hostname: ubuntuguest
    instance-id: id-ovf
    seedfrom: ""
    user-data: ""
  template: ubuntu-24.04
  vApp: dev
- description: vcd.gardener.cloud/v1 owner="shoot--dev--vcd/dev" machine="starved-6f4f9-wdqpn"
  extraConfig:
    disk.enableUUID: "TRUE"
    guestinfo.metadata: eyJpbnN0YW5jZS1pZCI6IjFlNzUxMDNmLWE3NTMtNDFkZi04YzRhLTU2NjRhNmE5ODNkYyIsImxvY2FsLWhvc3RuYW1lIjoic3RhcnZlZC02ZjRmOS13ZHFwbiIsIm5ldHdvcmsiOnsidmVyc2lvbiI6MiwiZXRoZXJuZXRzIjp7Im5pYzAiOnsibWF0Y2giOnsibWFjYWRkcmVzcyI6IjAwOjUwOjU2OjAwOjAwOjEyIn0sImRoY3A0IjpmYWxzZSwiYWRkcmVzc2VzIjpbIjEwLjIwLjAuMTkvMTYiXSwicm91dGVzIjpbeyJ0byI6IjAuMC4wLjAvMCIsInZpYSI6IjEwLjIwLjAuMSJ9XSwibmFtZXNlcnZlcnMiOnsiYWRkcmVzc2VzIjpbIjEwLjIwLjAuMiIsIjEwLjIwLjAuMyJdLCJzZWFyY2giOlsiYWNtZS5leGFtcGxlIl19fX19fQ==
    guestinfo.metadata.encoding: base64
    guestinfo.userdata: I2Nsb3VkLWNvbmZpZwp3cml0ZV9maWxlczoKICAtIHBhdGg6IC92YXIvbGliL25vZGUvYm9vdHN0cmFwLXRva2VuCiAgICBwZXJtaXNzaW9uczogIjA2MDAiCiAgICBjb250ZW50OiA3NzY0NzEueWxzbmd2Nml1Nng2amkzMQogIC0gcGF0aDogL3Zhci9saWIvbm9kZS9tYWNoaW5lLW5hbWUKICAgIGNvbnRlbnQ6IHN0YXJ2ZWQtNmY0Zjktd2RxcG4KcnVuY21kOgogIC0gW3N5c3RlbWN0bCwgZW5hYmxlLCAtLW5vdywga3ViZWxldF0K
    guestinfo.userdata.encoding: base64
  gpuPolicy: a100-40c
  host: esx-01.dc.example
  id: 1e75103f-a753-41df-8c4a-5664a6a983dc
  metadata:
    vcd.gardener.cloud/class: gpu
    vcd.gardener.cloud/machine: starved-6f4f9-wdqpn
    vcd.gardener.cloud/owner: shoot--dev--vcd/dev
    vcd.gardener.cloud/pool: workers
    vcd.gardener.cloud/vm-id: 1e75103f-a753-41df-8c4a-5664a6a983dc
    vcd.gardener.cloud/zone: zone-a
  name: starved-6f4f9-wdqpn
  nics:
  - dhcp: false
    network: nodes
    primary: true
  poweredOn: true
  properties:
    hostname: ubuntuguest
    instance-id: id-ovf
    seedfrom: ""
    user-data: ""
  template: ubuntu-24.04
  vApp: dev
- description: vcd.gardener.cloud/v1 owner="shoot--dev--vcd/dev" machine="unstarted"
  extraConfig:
    disk.enableUUID: "TRUE"
    guestinfo.metadata: eyJpbnN0YW5jZS1pZCI6IjQyMDMxOWZlLTZjMzMtNGRlNS04YzViLTdkZmQ2OWVhZjMxNyIsImxvY2FsLWhvc3RuYW1lIjoidW5zdGFydGVkIiwibmV0d29yayI6eyJ2ZXJzaW9uIjoyLCJldGhlcm5ldHMiOnsibmljMCI6eyJtYXRjaCI6eyJtYWNhZGRyZXNzIjoiMDA6NTA6NTY6MDA6MDA6MTYifSwiZGhjcDQiOmZhbHNlLCJhZGRyZXNzZXMiOlsiMTAuMjAuMC4yMi8xNiJdLCJyb3V0ZXMiOlt7InRvIjoiMC4wLjAuMC8wIiwidmlhIjoiMTAuMjAuMC4xIn1dLCJuYW1lc2VydmVycyI6eyJhZGRyZXNzZXMiOlsiMTAuMjAuMC4yIiwiMTAuMjAuMC4zIl0sInNlYXJjaCI6WyJhY21lLmV4YW1wbGUiXX19fX19
    guestinfo.metadata.encoding: base64
    guestinfo.userdata: I2Nsb3VkLWNvbmZpZwp3cml0ZV9maWxlczoKICAtIHBhdGg6IC92YXIvbGliL25vZGUvYm9vdHN0cmFwLXRva2VuCiAgICBwZXJtaXNzaW9uczogIjA2MDAiCiAgICBjb250ZW50OiA2MTcyNzQuMDloejgxbHZxNmM2amxhNAogIC0gcGF0aDogL3Zhci9saWIvbm9kZS9tYWNoaW5lLW5hbWUKICAgIGNvbnRlbnQ6IHVuc3RhcnRlZApydW5jbWQ6CiAgLSBbc3lzdGVtY3RsLCBlbmFibGUsIC0tbm93LCBrdWJlbGV0XQo=
    guestinfo.userdata.encoding: base64
  host: esx-01.dc.example
  id: 420319fe-6c33-4de5-8c5b-7dfd69eaf317
  metadata:
    cost-centre: "4711"
    vcd.gardener.cloud/class: own
    vcd.gardener.cloud/machine: unstarted
    vcd.gardener.cloud/owner: shoot--dev--vcd/dev
    vcd.gardener.cloud/pool: workers
    vcd.gardener.cloud/vm-id: 420319fe-6c33-4de5-8c5b-7dfd69eaf317
    vcd.gardener.cloud/zone: zone-a
  name: unstarted
  nics:
  - dhcp: false
    network: nodes
    primary: true
  poweredOn: false
  properties:
    hostname: ubuntuguest
    instance-id: id-ovf
    seedfrom: ""
    user-data: ""
  template: ubuntu-24.04
  vApp: unstarted-6e1d0156
- description: vcd.gardener.cloud/v1 owner="shoot--dev--vcd/dev" machine="untagged"
  host: esx-01.dc.example
  id: ecbb73c0-241f-42f5-950b-2b77708b471d
  name: untagged
  nics:
  - dhcp: false
    network: nodes
    primary: true
  poweredOn: false
  properties:
    hostname: ubuntuguest
    instance-id: id-ovf
    seedfrom: ""
    user-data: ""
  template: ubuntu-24.04
  vApp: untagged-6e1d0156
