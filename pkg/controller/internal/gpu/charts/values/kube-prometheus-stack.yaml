# Just a Prometheus for the GPU metrics. Gardener monitors the cluster itself.
grafana: {enabled: false}
alertmanager: {enabled: false}
defaultRules: {create: false}
kubeStateMetrics: {enabled: false}
# Gardener runs a node exporter already, and a second can collide on its host port.
nodeExporter: {enabled: false}

# A shoot's control plane runs in the seed, where this Prometheus cannot scrape it.
kubernetesServiceMonitors: {enabled: false}
kubeApiServer: {enabled: false}
kubeControllerManager: {enabled: false}
kubeEtcd: {enabled: false}
kubeScheduler: {enabled: false}
kubeProxy: {enabled: false}
kubelet: {enabled: false}
coreDns: {enabled: false}

prometheusOperator:
  # The webhook's certificate comes from hook Jobs, which would hold the install until a node runs them.
  admissionWebhooks: {enabled: false}
  tls: {enabled: false}
  kubeletService: {enabled: false}

prometheus:
  prometheusSpec:
    retention: 1d
    # Select every ServiceMonitor, and not only those of this release.
    serviceMonitorSelectorNilUsesHelmValues: false
