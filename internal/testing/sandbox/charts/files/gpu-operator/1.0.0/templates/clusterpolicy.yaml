apiVersion: nvidia.com/v1
kind: ClusterPolicy
metadata:
  name: cluster-policy
spec:
  chartVersion: {{ .Chart.Version }}
  mig:
    strategy: {{ .Values.mig.strategy }}
  driver: {{ toJson .Values.driver }}
  {{- if semverCompare ">=1.1.0" .Chart.Version }}
  defaultRuntime: containerd
  {{- end }}
