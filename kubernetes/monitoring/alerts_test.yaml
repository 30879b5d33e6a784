# For promtool test rules. Each case has series that must alert and series that must not.
rule_files: [alerts.yaml, ../gardener/charts/extension/alerts.yaml, ../gardener/charts/admission-runtime/alerts.yaml]
tests:
  - interval: 1m
    input_series:
      - {series: 'mcm_vcd_frozen{namespace="a", dependency="vcd"}', values: 1x30}
      - {series: 'mcm_vcd_frozen{namespace="a", dependency="seed"}', values: 0x30}
    alert_rule_test:
      - {alertname: VCDFrozen, eval_time: 3m, exp_alerts: []}
      - alertname: VCDFrozen
        eval_time: 15m
        exp_alerts:
          - exp_labels: {namespace: a, severity: warning, dependency: vcd}
            exp_annotations: {summary: "Work is frozen, since vcd cannot be reached"}
  - interval: 1m
    input_series:
      - {series: 'mcm_vcd_logins_total{namespace="a", result="unauthenticated"}', values: 0x8 1x20}
      - {series: 'mcm_vcd_logins_total{namespace="b", result="ok"}', values: 0+1x30}
    alert_rule_test:
      - {alertname: VCDLoginRefused, eval_time: 3m, exp_alerts: []}
      - alertname: VCDLoginRefused
        eval_time: 15m
        exp_alerts:
          - exp_labels: {namespace: a, severity: critical}
            exp_annotations: {summary: "VCD refuses the credentials in a Secret"}
  - interval: 1m
    input_series:
      - {series: 'mcm_vcd_requests_total{namespace="a", result="unavailable"}', values: 0+5x40}
      - {series: 'mcm_vcd_requests_total{namespace="a", result="ok"}', values: 0+5x40}
      - {series: 'mcm_vcd_requests_total{namespace="b", result="unavailable"}', values: 0+1x40}
      - {series: 'mcm_vcd_requests_total{namespace="b", result="ok"}', values: 0+9x40}
    alert_rule_test:
      - {alertname: VCDRequestsFailing, eval_time: 3m, exp_alerts: []}
      - alertname: VCDRequestsFailing
        eval_time: 30m
        exp_alerts:
          - exp_labels: {namespace: a, severity: warning}
            exp_annotations: {summary: "More than a fifth of the requests to VCD get no usable answer"}
  - interval: 1m
    input_series:
      - {series: 'mcm_cloud_api_driver_requests_failed_total{namespace="a", operation="create_machine", error_code="ResourceExhausted"}', values: 0+1x50}
      - {series: 'mcm_cloud_api_driver_requests_failed_total{namespace="a", operation="create_machine", error_code="Aborted"}', values: 0+1x50}
    alert_rule_test:
      - {alertname: VCDCreatesFailing, eval_time: 3m, exp_alerts: []}
      - alertname: VCDCreatesFailing
        eval_time: 45m
        exp_alerts:
          - exp_labels: {namespace: a, severity: warning, error_code: ResourceExhausted}
            exp_annotations: {summary: "Machines keep failing to be made, with ResourceExhausted"}
  - interval: 1m
    input_series:
      - {series: 'mcm_vcd_inventory_age_seconds{namespace="a", class="x"}', values: 0+60x30}
      - {series: 'mcm_vcd_inventory_age_seconds{namespace="a", class="y"}', values: 30x30}
    alert_rule_test:
      - {alertname: VCDInventoryStale, eval_time: 3m, exp_alerts: []}
      - alertname: VCDInventoryStale
        eval_time: 20m
        exp_alerts:
          - exp_labels: {namespace: a, severity: warning, class: "x"}
            exp_annotations: {summary: "The VMs of class x have not been listed for 10 minutes"}
  - interval: 1m
    input_series:
      - {series: 'mcm_vcd_lease_remaining_seconds{namespace="a", class="x"}', values: 3600-60x55}
      - {series: 'mcm_vcd_lease_remaining_seconds{namespace="a", class="y"}', values: 3600-60x30 3600-60x30}
      # The org's cap has been lowered, and the shorter lease is renewed.
      - {series: 'mcm_vcd_lease_remaining_seconds{namespace="a", class="z"}', values: 36000-60x30 3600-60x30}
      - {series: 'mcm_vcd_lease_length_seconds{namespace="a", class="z"}', values: 36000x30 3600x30}
      - {series: 'mcm_vcd_lease_remaining_seconds{namespace="b", class="x"}', values: _x45 800-60x9}
      - {series: 'mcm_vcd_lease_length_seconds{namespace="b", class="x"}', values: _x45 3600x9}
    alert_rule_test:
      - {alertname: VCDLeaseEnding, eval_time: 3m, exp_alerts: []}
      - alertname: VCDLeaseEnding
        eval_time: 50m
        exp_alerts:
          - exp_labels: {namespace: a, severity: critical, class: "x"}
            exp_annotations: {summary: "A lease of class x is not being renewed, and VCD will stop its nodes"}
          - exp_labels: {namespace: b, severity: critical, class: "x"}
            exp_annotations: {summary: "A lease of class x is not being renewed, and VCD will stop its nodes"}
  - interval: 1m
    input_series:
      - {series: 'mcm_vcd_capacity_machines{namespace="a", class="x", limit="cpu"}', values: 0x40}
      - {series: 'mcm_vcd_capacity_machines{namespace="a", class="y", limit="cpu"}', values: 1x40}
    alert_rule_test:
      - {alertname: VCDOutOfCapacity, eval_time: 3m, exp_alerts: []}
      - alertname: VCDOutOfCapacity
        eval_time: 35m
        exp_alerts:
          - exp_labels: {namespace: a, severity: warning, class: "x", limit: cpu}
            exp_annotations: {summary: "No further machine of class x fits, for lack of cpu"}
  - interval: 1m
    input_series:
      - {series: 'mcm_vcd_repairs_total{namespace="a", action="reset", result="done"}', values: 0+1x30}
      - {series: 'mcm_vcd_repairs_total{namespace="b", action="reset", result="done"}', values: 0x10 1x20}
    alert_rule_test:
      - {alertname: VCDRepairsFrequent, eval_time: 3m, exp_alerts: []}
      - alertname: VCDRepairsFrequent
        eval_time: 20m
        exp_alerts:
          - exp_labels: {namespace: a, severity: warning}
            exp_annotations: {summary: "More than 5 repairs within an hour"}
  - interval: 1m
    input_series:
      - {series: 'mcm_vcd_standby_vms{namespace="a", class="x", state="ready"}', values: 1x70}
      - {series: 'mcm_vcd_standby_vms{namespace="a", class="x", state="wanted"}', values: 2x70}
      - {series: 'mcm_vcd_standby_vms{namespace="a", class="y", state="ready"}', values: 2x70}
      - {series: 'mcm_vcd_standby_vms{namespace="a", class="y", state="wanted"}', values: 2x70}
    alert_rule_test:
      - {alertname: VCDStandbysMissing, eval_time: 3m, exp_alerts: []}
      - alertname: VCDStandbysMissing
        eval_time: 65m
        exp_alerts:
          - exp_labels: {namespace: a, severity: info, class: "x"}
            exp_annotations: {summary: "Class x lacks standby VMs"}
  - interval: 1m
    input_series:
      - {series: 'mcm_vcd_gpu_release{namespace="a", chart="x", state="failed"}', values: 1x40}
      - {series: 'mcm_vcd_gpu_release{namespace="a", chart="y", state="current"}', values: 1x40}
    alert_rule_test:
      - {alertname: VCDGPUChartFailed, eval_time: 3m, exp_alerts: []}
      - alertname: VCDGPUChartFailed
        eval_time: 35m
        exp_alerts:
          - exp_labels: {namespace: a, severity: warning, chart: x, state: failed}
            exp_annotations: {summary: "The release of x cannot be installed or upgraded"}
  - interval: 1m
    input_series:
      - {series: 'mcm_vcd_gpu_nodes_overdue{namespace="a"}', values: 1x20}
      - {series: 'mcm_vcd_gpu_nodes_overdue{namespace="b"}', values: 0x20}
    alert_rule_test:
      - {alertname: VCDGPUMissing, eval_time: 3m, exp_alerts: []}
      - alertname: VCDGPUMissing
        eval_time: 10m
        exp_alerts:
          - exp_labels: {namespace: a, severity: warning}
            exp_annotations: {summary: "A node of a GPU pool has no allocatable GPU"}
  - interval: 1m
    input_series:
      - {series: 'mcm_vcd_owner_clash_vms{namespace="a", class="x"}', values: 5x30}
      - {series: 'mcm_vcd_owner_clash_vms{namespace="a", class="y"}', values: 0x30}
    alert_rule_test:
      - {alertname: VCDOwnerClash, eval_time: 3m, exp_alerts: []}
      - alertname: VCDOwnerClash
        eval_time: 15m
        exp_alerts:
          - exp_labels: {namespace: a, severity: warning, class: "x"}
            exp_annotations: {summary: "Another cluster has made VMs under the namespace and cluster of class x"}
  - interval: 1m
    input_series:
      - {series: 'mcm_vcd_longest_wait_seconds{namespace="a", class="x", reason="deletion"}', values: 60+60x40}
      - {series: 'mcm_vcd_longest_wait_seconds{namespace="a", class="x", reason="join"}', values: 60+60x19 60+60x20}
    alert_rule_test:
      - {alertname: VCDMachineWaiting, eval_time: 20m, exp_alerts: []}
      - alertname: VCDMachineWaiting
        eval_time: 35m
        exp_alerts:
          - exp_labels: {namespace: a, severity: warning, class: "x", reason: deletion}
            exp_annotations: {summary: "A Machine of class x has waited for over 30 minutes, for deletion"}
  - interval: 1m
    input_series:
      - {series: 'mcm_vcd_longest_wait_seconds{namespace="a", class="x", reason="join"}', values: _ _ 60+60x17 stale _ 60+60x17 stale _ 60+60x17 stale _ 60+60x17}
      - {series: 'mcm_vcd_longest_wait_seconds{namespace="a", class="y", reason="join"}', values: _ _ 60+60x17 stale}
    alert_rule_test:
      - {alertname: VCDMachinesTimingOut, eval_time: 40m, exp_alerts: []}
      - alertname: VCDMachinesTimingOut
        eval_time: 65m
        exp_alerts:
          - exp_labels: {namespace: a, severity: warning, class: "x"}
            exp_annotations: {summary: "One Machine of class x after another fails to become a node in time"}
  - interval: 1m
    input_series:
      - {series: 'mcm_vcd_csi_calls_total{namespace="a", method="NodeStageVolume", code="NotFound"}', values: 0+1x40}
      - {series: 'mcm_vcd_csi_calls_total{namespace="a", method="CreateVolume", code="ResourceExhausted"}', values: 0+1x40}
      - {series: 'mcm_vcd_csi_calls_total{namespace="a", method="ListVolumes", code="OK"}', values: 0+1x40}
      - {series: 'mcm_vcd_csi_calls_total{namespace="b", method="DeleteVolume", code="Unavailable"}', values: 0+1x5 5x34}
    alert_rule_test:
      - {alertname: VCDVolumeCallsFailing, eval_time: 10m, exp_alerts: []}
      - alertname: VCDVolumeCallsFailing
        eval_time: 25m
        exp_alerts:
          - exp_labels: {namespace: a, severity: warning, method: NodeStageVolume, code: NotFound}
            exp_annotations: {summary: "The CSI driver's NodeStageVolume keeps failing with NotFound"}
      - {alertname: VCDVolumesOutOfRoom, eval_time: 10m, exp_alerts: []}
      - alertname: VCDVolumesOutOfRoom
        eval_time: 25m
        exp_alerts:
          - exp_labels: {namespace: a, severity: warning, method: CreateVolume}
            exp_annotations: {summary: "The CSI driver's CreateVolume finds no room in a storage policy, or no slot in a VM"}
  - interval: 1m
    input_series:
      - {series: 'mcm_vcd_csi_waiting_nodes{namespace="a", pod="x"}', values: 1x30}
      - {series: 'mcm_vcd_csi_waiting_nodes{namespace="a", pod="y"}', values: 1x30}
      - {series: 'mcm_vcd_csi_waiting_nodes{namespace="b", pod="x"}', values: 1x5 0x24}
    alert_rule_test:
      - {alertname: VCDNodeWithoutVolumes, eval_time: 5m, exp_alerts: []}
      - alertname: VCDNodeWithoutVolumes
        eval_time: 20m
        exp_alerts:
          - exp_labels: {namespace: a, severity: warning}
            exp_annotations: {summary: "A Node can have no volumes, since its VM has not been found"}
  - interval: 1m
    input_series:
      - {series: 'up{namespace="a", vcd_program="csi-node", pod="x"}', values: 0x40}
      - {series: 'up{namespace="a", vcd_program="csi-node", pod="y"}', values: 0x15 1x24}
      - {series: 'up{namespace="a", pod="z"}', values: 0x40}
    alert_rule_test:
      - {alertname: VCDNodePluginDown, eval_time: 20m, exp_alerts: []}
      - alertname: VCDNodePluginDown
        eval_time: 35m
        exp_alerts:
          - exp_labels: {namespace: a, severity: warning, vcd_program: csi-node, pod: "x"}
            exp_annotations: {summary: "The CSI driver's node plugin x does not answer, so its node mounts no volume"}
  - interval: 1m
    input_series:
      - {series: 'mcm_vcd_load_balancers{namespace="a", state="failed", reason="AddressUnavailable"}', values: 2x30}
      - {series: 'mcm_vcd_load_balancers{namespace="a", state="failed", reason="other"}', values: 1x5 stale}
      - {series: 'mcm_vcd_load_balancers{namespace="a", state="ready"}', values: 3x30}
    alert_rule_test:
      - {alertname: VCDLoadBalancerFailing, eval_time: 10m, exp_alerts: []}
      - alertname: VCDLoadBalancerFailing
        eval_time: 20m
        exp_alerts:
          - exp_labels: {namespace: a, severity: warning, reason: AddressUnavailable}
            exp_annotations: {summary: "A Service's load balancer keeps failing, with the reason AddressUnavailable"}
  - interval: 1m
    input_series:
      - {series: 'mcm_vcd_load_balancers{namespace="a", state="pending"}', values: 1x40}
      - {series: 'mcm_vcd_load_balancers{namespace="b", state="pending"}', values: 1x20 0x19}
      - {series: 'mcm_vcd_load_balancers{namespace="b", state="ready"}', values: 3x40}
    alert_rule_test:
      - {alertname: VCDLoadBalancerPending, eval_time: 20m, exp_alerts: []}
      - alertname: VCDLoadBalancerPending
        eval_time: 35m
        exp_alerts:
          - exp_labels: {namespace: a, severity: warning}
            exp_annotations: {summary: "Services have waited for their load balancers for 30 minutes"}
  - interval: 1m
    input_series:
      - {series: 'mcm_vcd_load_balancer_ports_down{namespace="a"}', values: 1x40}
      - {series: 'mcm_vcd_load_balancer_ports_down{namespace="b"}', values: 1x20 0x19}
    alert_rule_test:
      - {alertname: VCDLoadBalancerDown, eval_time: 20m, exp_alerts: []}
      - alertname: VCDLoadBalancerDown
        eval_time: 30m
        exp_alerts:
          - exp_labels: {namespace: a, severity: warning}
            exp_annotations: {summary: "No node answers for a port of a load balancer"}
  - interval: 1m
    input_series:
      - {series: 'mcm_vcd_load_balancer_duration_seconds_count{namespace="a", operation="delete", result="failed"}', values: 0+1x80}
      - {series: 'mcm_vcd_load_balancer_duration_seconds_count{namespace="a", operation="resync", result="ok"}', values: 0+1x80}
      - {series: 'mcm_vcd_load_balancer_duration_seconds_count{namespace="a", operation="ensure", result="failed"}', values: 0+1x80}
      - {series: 'mcm_vcd_load_balancer_duration_seconds_count{namespace="b", operation="sweep", result="failed"}', values: 0 1x79}
    alert_rule_test:
      - {alertname: VCDLoadBalancerUpkeepFailing, eval_time: 30m, exp_alerts: []}
      - alertname: VCDLoadBalancerUpkeepFailing
        eval_time: 70m
        exp_alerts:
          - exp_labels: {namespace: a, severity: warning, operation: delete}
            exp_annotations: {summary: "The delete of load balancers keeps failing"}
  - interval: 1m
    input_series:
      - {series: 'mcm_vcd_load_balancer_repairs_total{namespace="a"}', values: 0+1x30}
      - {series: 'mcm_vcd_load_balancer_repairs_total{namespace="b"}', values: 0x10 2x19}
    alert_rule_test:
      - {alertname: VCDLoadBalancerRepairsFrequent, eval_time: 3m, exp_alerts: []}
      - alertname: VCDLoadBalancerRepairsFrequent
        eval_time: 20m
        exp_alerts:
          - exp_labels: {namespace: a, severity: info}
            exp_annotations: {summary: "Something keeps changing the cluster's load balancers in VCD"}
  - interval: 1m
    input_series:
      - {series: 'mcm_vcd_load_balancer_nodes{namespace="a", state="leaving"}', values: 1x30}
      - {series: 'mcm_vcd_load_balancer_nodes{namespace="b", state="leaving"}', values: 1x5 0x24}
      - {series: 'mcm_vcd_load_balancer_nodes{namespace="b", state="member"}', values: 3x30}
    alert_rule_test:
      - {alertname: VCDNodeStillLoadBalanced, eval_time: 10m, exp_alerts: []}
      - alertname: VCDNodeStillLoadBalanced
        eval_time: 20m
        exp_alerts:
          - exp_labels: {namespace: a, severity: warning}
            exp_annotations: {summary: "A leaving Node has not been taken out of the load balancers"}
  - interval: 1m
    input_series:
      - {series: 'mcm_vcd_unjudged_nodes{namespace="a"}', values: 1x30}
      - {series: 'mcm_vcd_unjudged_nodes{namespace="b"}', values: 1x5 0x24}
    alert_rule_test:
      - {alertname: VCDNodeStateUnknown, eval_time: 10m, exp_alerts: []}
      - alertname: VCDNodeStateUnknown
        eval_time: 20m
        exp_alerts:
          - exp_labels: {namespace: a, severity: warning}
            exp_annotations: {summary: "A Node is not Ready, and its VM can be neither seen nor proved gone"}
  - interval: 1m
    input_series:
      - {series: 'up{namespace="a", vcd_program="machine-controller", pod="x"}', values: 0x20}
      - {series: 'up{namespace="a", vcd_program="cloud-controller", pod="x"}', values: 0x20}
      - {series: 'up{namespace="a", vcd_program="csi-controller", pod="x"}', values: 0x20}
      - {series: 'up{namespace="a", vcd_program="csi-node", pod="x"}', values: 0x20}
      - {series: 'up{namespace="a", vcd_program="csi-controller", pod="y"}', values: 1x20}
      - {series: 'up{namespace="a", job="another"}', values: 0x20}
    alert_rule_test:
      - {alertname: VCDProgramDown, eval_time: 5m, exp_alerts: []}
      - alertname: VCDProgramDown
        eval_time: 15m
        exp_alerts:
          - exp_labels: {namespace: a, severity: critical, vcd_program: machine-controller}
            exp_annotations: {summary: "No replica of the machine-controller answers"}
          - exp_labels: {namespace: a, severity: critical, vcd_program: cloud-controller}
            exp_annotations: {summary: "No replica of the cloud-controller answers"}
  - interval: 1m
    input_series:
      - {series: 'up{job="provider-vcd", pod="x"}', values: 0x40}
      - {series: 'up{job="provider-vcd", pod="y"}', values: 1x15 stale}
      - {series: 'up{job="provider-other"}', values: 1x40}
    alert_rule_test:
      - {alertname: VCDExtensionDown, eval_time: 15m, exp_alerts: []}
      - alertname: VCDExtensionDown
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: "No replica of the extension answers, so no Shoot on VCD is reconciled in this seed"}
  - interval: 1m
    input_series:
      - {series: 'controller_runtime_reconcile_errors_total{job="provider-vcd", controller="infrastructure"}', values: 0+3x80}
      - {series: 'controller_runtime_reconcile_total{job="provider-vcd", controller="infrastructure", result="error"}', values: 0+3x80}
      - {series: 'controller_runtime_reconcile_total{job="provider-vcd", controller="infrastructure", result="success"}', values: 0+1x80}
      - {series: 'controller_runtime_reconcile_errors_total{job="provider-vcd", controller="worker"}', values: 0+1x80}
      - {series: 'controller_runtime_reconcile_total{job="provider-vcd", controller="worker", result="error"}', values: 0+1x80}
      - {series: 'controller_runtime_reconcile_total{job="provider-vcd", controller="worker", result="success"}', values: 0+3x80}
      - {series: 'controller_runtime_reconcile_errors_total{job="provider-other", controller="worker"}', values: 0+9x80}
    alert_rule_test:
      - {alertname: VCDExtensionReconcilesFailing, eval_time: 30m, exp_alerts: []}
      - alertname: VCDExtensionReconcilesFailing
        eval_time: 70m
        exp_alerts:
          - exp_labels: {severity: warning, controller: infrastructure}
            exp_annotations: {summary: "Most reconciles of the extension's controller infrastructure fail"}
  - interval: 1m
    input_series:
      - {series: 'workqueue_longest_running_processor_seconds{job="provider-vcd", name="worker"}', values: 0+60x70}
      - {series: 'workqueue_longest_running_processor_seconds{job="provider-vcd", name="bastion"}', values: 0+60x30 0x39}
      - {series: 'workqueue_longest_running_processor_seconds{job="provider-other", name="bastion"}', values: 0+60x70}
    alert_rule_test:
      - {alertname: VCDExtensionReconcileStuck, eval_time: 50m, exp_alerts: []}
      - alertname: VCDExtensionReconcileStuck
        eval_time: 65m
        exp_alerts:
          - exp_labels: {severity: warning, name: worker}
            exp_annotations: {summary: "A reconcile of the extension's controller worker has run for over an hour"}
  - interval: 1m
    input_series:
      - {series: 'mcm_vcd_logins_total{job="provider-vcd", result="unauthenticated"}', values: 0x8 1x20}
      - {series: 'mcm_vcd_logins_total{job="provider-vcd", result="ok"}', values: 0+1x30}
      - {series: 'mcm_vcd_logins_total{job="vcd-cloud-controller", result="unauthenticated"}', values: 0+1x30}
    alert_rule_test:
      - {alertname: VCDExtensionLoginRefused, eval_time: 5m, exp_alerts: []}
      - alertname: VCDExtensionLoginRefused
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: info}
            exp_annotations: {summary: "VCD refuses the credentials of a Shoot"}
  - interval: 1m
    input_series:
      - {series: 'mcm_vcd_requests_total{job="provider-vcd", result="unavailable"}', values: 0+1x40 50+9x60}
      - {series: 'mcm_vcd_requests_total{job="provider-vcd", result="ok"}', values: 0+9x101}
      - {series: 'mcm_vcd_requests_total{job="vcd-cloud-controller", result="unavailable"}', values: 0+9x101}
    alert_rule_test:
      - {alertname: VCDExtensionRequestsFailing, eval_time: 40m, exp_alerts: []}
      - alertname: VCDExtensionRequestsFailing
        eval_time: 95m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: "More than a fifth of the extension's requests to VCD get no usable answer"}
  - interval: 1m
    input_series:
      - {series: 'up{job="gardener-extension-admission-vcd", pod="x"}', values: 0x30}
      - {series: 'up{job="gardener-extension-admission-vcd", pod="y"}', values: 1x10 0x19}
    alert_rule_test:
      - {alertname: VCDAdmissionDown, eval_time: 10m, exp_alerts: []}
      - alertname: VCDAdmissionDown
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: "No replica of the admission answers, so no Shoot on VCD can be made or changed"}
