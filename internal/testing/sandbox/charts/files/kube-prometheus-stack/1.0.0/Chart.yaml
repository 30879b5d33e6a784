apiVersion: v2
name: kube-prometheus-stack
version: 1.0.0
description: A stand-in for the chart of this name. It runs nothing.
dependencies:
  - name: crds
    version: 0.0.0
    condition: crds.enabled
