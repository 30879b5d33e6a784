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
