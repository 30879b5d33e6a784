# In a real cluster the Prometheus operator's pod makes this Service.
apiVersion: v1
kind: Service
metadata:
  name: prometheus-operated
  labels:
    app: prometheus
spec:
  selector:
    app: prometheus
  ports:
    - name: http-web
      port: 9090
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ .Release.Name }}-prometheus
  labels:
    release: {{ .Release.Name }}
spec:
  chartVersion: {{ .Chart.Version }}
  selector:
    matchLabels:
      app: prometheus
  endpoints:
    - port: http-web
  {{- if semverCompare ">=1.1.0" .Chart.Version }}
  sampleLimit: 1000
  {{- end }}
