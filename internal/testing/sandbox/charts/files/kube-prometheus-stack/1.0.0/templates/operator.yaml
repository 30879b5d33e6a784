apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Release.Name }}-operator
spec:
  selector:
    matchLabels:
      app: prometheus-operator
  template:
    metadata:
      labels:
        app: prometheus-operator
    spec:
      tolerations: {{ toJson .Values.prometheusOperator.tolerations }}
      containers:
        - name: operator
          image: sandbox.invalid/prometheus-operator:{{ .Chart.Version }}
