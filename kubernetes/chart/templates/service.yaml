{{- if not .Values.target.rightsOnly }}
apiVersion: v1
kind: Service
metadata:
  {{- include "vcd.metadata" . | nindent 2 }}
  {{- include "vcd.scrapeAnnotations" (list . 10258 10259) }}
spec:
  clusterIP: None
  # A controller that waits for its target cluster has metrics that say so.
  publishNotReadyAddresses: true
  selector:
    {{- include "vcd.selector" . | nindent 4 }}
  ports:
    - {name: metrics, port: 10258}
    - {name: providermetrics, port: 10259}
{{- if .Values.serviceMonitor.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- include "vcd.metadata" . | nindent 2 }}
    {{- with .Values.serviceMonitor.labels }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
spec:
  selector:
    matchLabels:
      {{- include "vcd.selector" . | nindent 6 }}
  endpoints:
    - port: metrics
      {{- include "vcd.programLabel" "manager" | nindent 6 }}
    - port: providermetrics
      {{- include "vcd.programLabel" "machine-controller" | nindent 6 }}
{{- end }}
{{- end }}
