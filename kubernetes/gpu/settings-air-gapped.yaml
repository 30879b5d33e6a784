# For --gpu-settings: nothing comes from the internet. Each chart shows one kind of source.
# The controller fetches the charts from the seed; the shoot's nodes pull the images.
# This file holds a password, so mount it from a Secret.
charts:
  kube-prometheus-stack:
    repository: https://charts.example.com/prometheus-community
    version: 88.5.3
    username: reader
    password: change-me
    # caBundle: |
    #   -----BEGIN CERTIFICATE-----
    # proxyURL: http://proxy.example.com:3128
    values:
      global:
        imageRegistry: registry.example.com

  prometheus-adapter:
    archive: /charts/prometheus-adapter-5.3.0.tgz # from `helm pull`
    values:
      image:
        repository: registry.example.com/prometheus-adapter/prometheus-adapter

  gpu-operator:
    repository: oci://registry.example.com/charts # the chart's name is added
    version: v26.7.0
    values:
      operator: &mirror
        repository: registry.example.com/nvidia
      validator: *mirror
      toolkit: *mirror
      devicePlugin: *mirror
      dcgmExporter: *mirror
      gfd: *mirror
      migManager: *mirror
      driver:
        repository: registry.example.com/nvidia
        manager: *mirror
        # Unless it is precompiled, the driver also needs a mirror of the system's packages:
        # repoConfig: {configMapName: package-mirror}
      node-feature-discovery:
        image:
          repository: registry.example.com/nfd/node-feature-discovery
