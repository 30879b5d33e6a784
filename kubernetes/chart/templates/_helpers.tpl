{{- define "vcd.selector" -}}
app.kubernetes.io/name: {{ .Chart.Name }}
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "vcd.metadata" -}}
name: {{ .Values.name | quote }}
namespace: {{ .Release.Namespace | quote }}
labels:
  {{- include "vcd.selector" . | nindent 2 }}
{{- end }}

{{- define "vcd.subject" -}}
- kind: ServiceAccount
  name: {{ .Values.name | quote }}
  namespace: {{ .Release.Namespace | quote }}
{{- end }}

{{- define "vcd.remote" -}}
{{- if has .Values.target.mode (list "kubeconfig" "gardener") }}true{{ end }}
{{- end }}

{{- define "vcd.bringsTargetRights" -}}
{{- if or .Values.target.rightsOnly (eq .Values.target.mode "local") }}true{{ end }}
{{- end }}

{{- /* Gardener's kubeconfig names its token by this path. */}}
{{- define "vcd.targetDir" -}}
/var/run/secrets/gardener.cloud/shoot/generic-kubeconfig
{{- end }}

{{- define "vcd.commonArgs" -}}
- --control-kubeconfig=inClusterConfig
{{- if include "vcd.remote" . }}
- --target-kubeconfig={{ include "vcd.targetDir" . }}/kubeconfig
{{- else if eq .Values.target.mode "none" }}
- --target-kubeconfig=none
{{- end }}
- --namespace={{ .Release.Namespace }}
- --kube-api-qps=100
- --kube-api-burst=200
- --v=2
{{- end }}

{{- define "vcd.securityContext" -}}
allowPrivilegeEscalation: false
readOnlyRootFilesystem: true
capabilities:
  drop: [ALL]
{{- end }}

{{- define "vcd.podSecurityContext" -}}
runAsNonRoot: true
runAsUser: 65532
runAsGroup: 65532
seccompProfile:
  type: RuntimeDefault
{{- end }}

{{- /* A seed lets its Prometheus reach only the ports that a Service names in this way. It takes the root, and then the ports. */}}
{{- define "vcd.scrapeAnnotations" -}}
{{- if eq (first .).Values.target.mode "gardener" }}
{{- $ports := list }}
{{- range rest . }}{{ $ports = append $ports (dict "protocol" "TCP" "port" .) }}{{ end }}
  annotations:
    networking.resources.gardener.cloud/from-all-scrape-targets-allowed-ports: {{ toJson $ports | squote }}
{{- end }}
{{- end }}

{{- define "vcd.otherPodLabels" -}}
{{- if eq .Values.target.mode "gardener" }}
# A shoot's namespace lets out only what is labelled so.
networking.gardener.cloud/to-dns: allowed
networking.gardener.cloud/to-public-networks: allowed
networking.gardener.cloud/to-private-networks: allowed
networking.gardener.cloud/to-runtime-apiserver: allowed
networking.resources.gardener.cloud/to-kube-apiserver-tcp-443: allowed
{{- end }}
{{- with .Values.podLabels }}
{{- toYaml . | nindent 0 }}
{{- end }}
{{- end }}

{{- /* On a worker, a controller would go down with a node that it should repair or remove. */}}
{{- define "vcd.affinity" -}}
{{- if and .Values.preferControlPlane (eq .Values.target.mode "local") (not .Values.affinity) -}}
nodeAffinity:
  preferredDuringSchedulingIgnoredDuringExecution:
    - weight: 100
      preference:
        matchExpressions:
          - {key: node-role.kubernetes.io/control-plane, operator: Exists}
{{- else -}}
{{ toJson .Values.affinity }}
{{- end }}
{{- end }}

{{- define "vcd.tolerations" -}}
{{- if and .Values.preferControlPlane (eq .Values.target.mode "local") (not .Values.tolerations) -}}
tolerations:
  - {key: node-role.kubernetes.io/control-plane, operator: Exists, effect: NoSchedule}
{{- else -}}
tolerations: {{ toJson .Values.tolerations }}
{{- end }}
{{- end }}

{{- /* The alerts and the dashboard know a program by this label, since the values can change every name. It takes the label's value. */}}
{{- define "vcd.programLabel" -}}
relabelings:
  - {action: replace, targetLabel: vcd_program, replacement: {{ . }} }
{{- end }}

{{- /* An upgrade with --reuse-values from a release without the cloud controller has no such key. */}}
{{- define "vcd.cloud.enabled" -}}
{{- if (.Values.cloudController).enabled }}true{{ end }}
{{- end }}

{{- define "vcd.cloud.selector" -}}
app.kubernetes.io/name: vcd-cloud-controller
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "vcd.cloud.metadata" -}}
name: {{ .Values.cloudController.name | quote }}
namespace: {{ .Release.Namespace | quote }}
labels:
  {{- include "vcd.cloud.selector" . | nindent 2 }}
{{- end }}

{{- /* The kubeconfig of a program with a ServiceAccount of its own in another cluster. It takes the root and the program's key in the values. */}}
{{- define "vcd.ownTargetVolume" -}}
{{- $root := first . }}
{{- $program := get $root.Values (last .) -}}
- name: target
  {{- if eq $root.Values.target.mode "kubeconfig" }}
  secret:
    secretName: {{ required (printf "set %s.kubeconfigSecretName to the Secret with the kubeconfig of the ServiceAccount %s" (last .) $program.name) $program.kubeconfigSecretName | quote }}
    items: [{key: kubeconfig, path: kubeconfig}]
  {{- else }}
  projected:
    sources:
      - secret:
          name: {{ $root.Values.target.secretName | quote }}
          items: [{key: kubeconfig, path: kubeconfig}]
      - secret:
          name: {{ $program.tokenSecretName | quote }}
          items: [{key: token, path: token}]
  {{- end }}
{{- end }}

{{- define "vcd.csi.enabled" -}}
{{- if (.Values.csi).enabled }}true{{ end }}
{{- end }}

{{- /* This and the next two take the root, and "controller" or "node". */}}
{{- define "vcd.csi.selector" -}}
app.kubernetes.io/name: vcd-csi-{{ last . }}
app.kubernetes.io/instance: {{ (first .).Release.Name | quote }}
{{- end }}

{{- define "vcd.csi.metadata" -}}
{{- $csi := (first .).Values.csi -}}
name: {{ eq (last .) "node" | ternary $csi.node.name $csi.name | quote }}
namespace: {{ (first .).Release.Namespace | quote }}
labels:
  {{- include "vcd.csi.selector" . | nindent 2 }}
{{- end }}

{{- define "vcd.csi.scraping" -}}
{{- $monitor := (first .).Values.serviceMonitor -}}
apiVersion: v1
kind: Service
metadata:
  {{- include "vcd.csi.metadata" . | nindent 2 }}
  {{- include "vcd.scrapeAnnotations" (list (first .) 9808) }}
spec:
  clusterIP: None
  # A sidecar that keeps failing must not hide the driver's metrics.
  publishNotReadyAddresses: true
  selector:
    {{- include "vcd.csi.selector" . | nindent 4 }}
  ports:
    - {name: metrics, port: 9808}
{{- if $monitor.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- include "vcd.csi.metadata" . | nindent 2 }}
    {{- with $monitor.labels }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
spec:
  selector:
    matchLabels:
      {{- include "vcd.csi.selector" . | nindent 6 }}
  endpoints:
    - port: metrics
      {{- include "vcd.programLabel" (print "csi-" (last .)) | nindent 6 }}
{{- end }}
{{- end }}

{{- define "vcd.autoscaler.enabled" -}}
{{- if (.Values.autoscaler).enabled }}true{{ end }}
{{- end }}

{{- define "vcd.autoscaler.selector" -}}
app.kubernetes.io/name: vcd-cluster-autoscaler
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "vcd.autoscaler.metadata" -}}
name: {{ required "set autoscaler.name, or upgrade with --reset-then-reuse-values to get the chart's new defaults" .Values.autoscaler.name | quote }}
namespace: {{ .Release.Namespace | quote }}
labels:
  {{- include "vcd.autoscaler.selector" . | nindent 2 }}
{{- end }}
