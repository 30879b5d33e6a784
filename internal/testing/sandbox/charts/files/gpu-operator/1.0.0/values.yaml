mig:
  strategy: single
driver:
  enabled: true
daemonsets:
  tolerations:
    - key: nvidia.com/gpu
      operator: Exists
      effect: NoSchedule
dcgmExporter:
  serviceMonitor:
    enabled: false
    additionalLabels: {}
