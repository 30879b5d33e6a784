crds:
  enabled: true
prometheusOperator:
  tolerations: []
