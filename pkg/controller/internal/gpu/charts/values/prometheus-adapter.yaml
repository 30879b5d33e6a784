prometheus:
  port: 9090

# Prometheus keeps pod and namespace for the exporter's own, and renames those of
# the workload to exported_pod and exported_namespace.
rules:
  default: false
  custom:
    # Percent. A GPU in MIG mode does not report it.
    - seriesQuery: 'DCGM_FI_DEV_GPU_UTIL{exported_namespace!="",exported_pod!=""}'
      name: {as: gpu_utilization}
      metricsQuery: "avg by (<<.GroupBy>>) (<<.Series>>{<<.LabelMatchers>>})"
      resources: &workload
        overrides:
          exported_namespace: {resource: namespace}
          exported_pod: {resource: pod}
    # Percent, also under MIG, from Volta on.
    - seriesQuery: 'DCGM_FI_PROF_GR_ENGINE_ACTIVE{exported_namespace!="",exported_pod!=""}'
      name: {as: gpu_engine_active}
      metricsQuery: "avg by (<<.GroupBy>>) (<<.Series>>{<<.LabelMatchers>>}) * 100"
      resources: *workload
    # DCGM counts in MiB.
    - seriesQuery: 'DCGM_FI_DEV_FB_USED{exported_namespace!="",exported_pod!=""}'
      name: {as: gpu_memory_used_bytes}
      metricsQuery: "sum by (<<.GroupBy>>) (<<.Series>>{<<.LabelMatchers>>}) * 1048576"
      resources: *workload
