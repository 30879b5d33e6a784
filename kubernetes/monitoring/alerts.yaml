# Prometheus rules. They tell clusters apart by the label `namespace`, and programs by `vcd_program`. The chart's ServiceMonitors add both.
# The rules for the Gardener extension itself are in its charts.
# docs/troubleshooting.md says what to do.
groups:
  - name: machine-controller-manager-provider-vcd
    rules:
      - alert: VCDFrozen
        expr: mcm_vcd_frozen == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Work is frozen, since {{ $labels.dependency }} cannot be reached"
      - alert: VCDLoginRefused
        expr: sum by (namespace) (increase(mcm_vcd_logins_total{result="unauthenticated"}[20m])) > 0
        labels: {severity: critical}
        annotations:
          summary: "VCD refuses the credentials in a Secret"
      - alert: VCDRequestsFailing
        expr: sum by (namespace) (rate(mcm_vcd_requests_total{result="unavailable"}[10m])) / sum by (namespace) (rate(mcm_vcd_requests_total[10m])) > 0.2
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "More than a fifth of the requests to VCD get no usable answer"
      - alert: VCDCreatesFailing
        expr: sum by (namespace, error_code) (increase(mcm_cloud_api_driver_requests_failed_total{operation="create_machine", error_code!~"Aborted|DeadlineExceeded"}[15m])) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "Machines keep failing to be made, with {{ $labels.error_code }}"
      - alert: VCDInventoryStale
        expr: mcm_vcd_inventory_age_seconds > 600
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The VMs of class {{ $labels.class }} have not been listed for 10 minutes"
      - alert: VCDLeaseEnding
        # The length is not known until a vApp has been read.
        expr: mcm_vcd_lease_remaining_seconds < 0.25 * (mcm_vcd_lease_length_seconds or max_over_time(mcm_vcd_lease_remaining_seconds[7d]))
        labels: {severity: critical}
        annotations:
          summary: "A lease of class {{ $labels.class }} is not being renewed, and VCD will stop its nodes"
      - alert: VCDOutOfCapacity
        expr: mcm_vcd_capacity_machines == 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "No further machine of class {{ $labels.class }} fits, for lack of {{ $labels.limit }}"
      - alert: VCDRepairsFrequent
        expr: sum by (namespace) (increase(mcm_vcd_repairs_total[1h])) > 5
        labels: {severity: warning}
        annotations:
          summary: "More than 5 repairs within an hour"
      - alert: VCDStandbysMissing
        expr: mcm_vcd_standby_vms{state="ready"} < ignoring (state) mcm_vcd_standby_vms{state="wanted"}
        for: 1h
        labels: {severity: info}
        annotations:
          summary: "Class {{ $labels.class }} lacks standby VMs"
      - alert: VCDGPUChartFailed
        expr: mcm_vcd_gpu_release{state="failed"} == 1
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "The release of {{ $labels.chart }} cannot be installed or upgraded"
      - alert: VCDGPUMissing
        expr: mcm_vcd_gpu_nodes_overdue > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "A node of a GPU pool has no allocatable GPU"
      - alert: VCDOwnerClash
        expr: mcm_vcd_owner_clash_vms > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Another cluster has made VMs under the namespace and cluster of class {{ $labels.class }}"
      - alert: VCDMachineWaiting
        expr: mcm_vcd_longest_wait_seconds > 1800
        labels: {severity: warning}
        annotations:
          summary: "A Machine of class {{ $labels.class }} has waited for over 30 minutes, for {{ $labels.reason }}"
      - alert: VCDMachinesTimingOut
        # These waits end at the creation timeout, and the next Machine's begins at zero. One such Machine is not enough for the alert.
        expr: max by (namespace, class) (max_over_time(mcm_vcd_longest_wait_seconds{reason=~"creation|vmware_tools|join|node_ready"}[25m])) > 900
        for: 45m
        labels: {severity: warning}
        annotations:
          summary: "One Machine of class {{ $labels.class }} after another fails to become a node in time"
  - name: csi-driver
    rules:
      - alert: VCDVolumeCallsFailing
        expr: sum by (namespace, method, code) (increase(mcm_vcd_csi_calls_total{code!~"OK|Aborted|Canceled|ResourceExhausted"}[10m])) > 0
        for: 20m
        labels: {severity: warning}
        annotations:
          summary: "The CSI driver's {{ $labels.method }} keeps failing with {{ $labels.code }}"
      - alert: VCDVolumesOutOfRoom
        expr: sum by (namespace, method) (increase(mcm_vcd_csi_calls_total{code="ResourceExhausted"}[10m])) > 0
        for: 20m
        labels: {severity: warning}
        annotations:
          summary: "The CSI driver's {{ $labels.method }} finds no room in a storage policy, or no slot in a VM"
      - alert: VCDNodeWithoutVolumes
        expr: max by (namespace) (mcm_vcd_csi_waiting_nodes) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "A Node can have no volumes, since its VM has not been found"
      - alert: VCDNodePluginDown
        expr: up{vcd_program="csi-node"} == 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "The CSI driver's node plugin {{ $labels.pod }} does not answer, so its node mounts no volume"
  - name: cloud-controller
    rules:
      - alert: VCDLoadBalancerFailing
        expr: max by (namespace, reason) (mcm_vcd_load_balancers{state="failed"}) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "A Service's load balancer keeps failing, with the reason {{ $labels.reason }}"
      - alert: VCDLoadBalancerPending
        expr: max by (namespace) (mcm_vcd_load_balancers{state="pending"}) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "Services have waited for their load balancers for 30 minutes"
      # The health is read at each resync, so this waits for more than two of them.
      - alert: VCDLoadBalancerDown
        expr: max by (namespace) (mcm_vcd_load_balancer_ports_down) > 0
        for: 25m
        labels: {severity: warning}
        annotations:
          summary: "No node answers for a port of a load balancer"
      - alert: VCDLoadBalancerUpkeepFailing
        expr: sum by (namespace, operation) (increase(mcm_vcd_load_balancer_duration_seconds_count{operation=~"delete|resync|sweep", result="failed"}[30m])) > 0
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "The {{ $labels.operation }} of load balancers keeps failing"
      - alert: VCDLoadBalancerRepairsFrequent
        expr: sum by (namespace) (increase(mcm_vcd_load_balancer_repairs_total[6h])) > 5
        labels: {severity: info}
        annotations:
          summary: "Something keeps changing the cluster's load balancers in VCD"
      - alert: VCDNodeStillLoadBalanced
        expr: max by (namespace) (mcm_vcd_load_balancer_nodes{state="leaving"}) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "A leaving Node has not been taken out of the load balancers"
      - alert: VCDNodeStateUnknown
        expr: max by (namespace) (mcm_vcd_unjudged_nodes) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "A Node is not Ready, and its VM can be neither seen nor proved gone"
  - name: programs
    rules:
      # A hibernated or scaled-down program has no target, and so no alert.
      - alert: VCDProgramDown
        expr: max by (namespace, vcd_program) (up{vcd_program=~"manager|machine-controller|cloud-controller|csi-controller|autoscaler"}) == 0
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "No replica of the {{ $labels.vcd_program }} answers"
