apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: nvidia-device-plugin
spec:
  selector:
    matchLabels:
      app: nvidia-device-plugin
  template:
    metadata:
      labels:
        app: nvidia-device-plugin
    spec:
      tolerations: {{ toJson .Values.daemonsets.tolerations }}
      containers:
        - name: plugin
          image: sandbox.invalid/device-plugin:{{ .Chart.Version }}
