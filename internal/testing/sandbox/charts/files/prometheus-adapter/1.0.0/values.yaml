prometheus:
  url: http://prometheus.default.svc
  port: 9090
rules:
  custom: []
tolerations: []
