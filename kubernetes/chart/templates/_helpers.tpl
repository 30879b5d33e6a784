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
