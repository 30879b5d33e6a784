apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Release.Name }}
spec:
  selector:
    matchLabels:
      app: prometheus-adapter
  template:
    metadata:
      labels:
        app: prometheus-adapter
    spec:
      tolerations: {{ toJson .Values.tolerations }}
      containers:
        - name: adapter
          image: sandbox.invalid/prometheus-adapter:{{ .Chart.Version }}
          args:
            - --prometheus-url={{ .Values.prometheus.url }}:{{ .Values.prometheus.port }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name }}
data:
  config.yaml: |
    {{- dict "rules" .Values.rules.custom | toYaml | nindent 4 }}
