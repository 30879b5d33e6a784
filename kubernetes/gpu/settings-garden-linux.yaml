# For --gpu-settings: GPUs on Garden Linux, whose nodes have no compiler to build a driver with.
# Its project publishes drivers that are precompiled for each kernel; see
# https://github.com/gardenlinux/gardenlinux-nvidia-installer for the release that fits your image.
# Those are for whole GPUs. For a vGPU, build an image with NVIDIA's guest driver in the same way,
# and name it as settings-vgpu.yaml does.
charts:
  gpu-operator:
    values:
      driver:
        usePrecompiled: true
        repository: ghcr.io/gardenlinux/gardenlinux-nvidia-installer/1.17.0
        version: "590"
      toolkit:
        installDir: /opt/nvidia # /usr is read-only
      cdi:
        enabled: true
        default: true
      node-feature-discovery:
        worker:
          config:
            sources:
              # The operator puts the system's version into the image's tag, and these images use 0.
              custom:
                - name: gardenlinux-version
                  labels:
                    feature.node.kubernetes.io/system-os_release.VERSION_ID: "0"
                  matchFeatures:
                    - feature: system.osrelease
                      matchExpressions:
                        GARDENLINUX_VERSION: {op: Exists}
