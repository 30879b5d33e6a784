# For --gpu-settings: NVIDIA vGPU. Its guest driver may not be shared in public, so it comes from
# your own registry, and it needs a licence. Both Secrets go into the shoot's namespace gpu-operator:
#
#   kubectl -n gpu-operator create secret docker-registry vgpu-registry ...
#   kubectl -n gpu-operator create secret generic vgpu-license \
#     --from-file=gridd.conf --from-file=client_configuration_token.tok
vGPU:
  driver:
    repository: registry.example.com/nvidia
    image: driver
    version: 580.95.05-grid # must match the vGPU manager on the hosts
    imagePullSecrets: [vgpu-registry]
  licenseSecret: vgpu-license

# If the driver is baked into the template instead:
# charts:
#   gpu-operator:
#     values:
#       driver: {enabled: false}
