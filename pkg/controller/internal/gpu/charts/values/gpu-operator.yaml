operator:
  # CRDs are upgraded by the controller, without a hook Job.
  upgradeCRD: false

# Helm replaces a list whole, so adding our toleration means restating the chart's.
daemonsets:
  tolerations:
    - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}

node-feature-discovery:
  postDeleteCleanup: false
  worker:
    tolerations:
      - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
