{{- /* These are the rights of kubernetes/rbac-join.yaml, which gives the reason for each. */}}
{{- if and .Values.target.joinRights (include "vcd.bringsTargetRights" .) }}
{{- $name := printf "%s:%s:join" .Release.Namespace .Values.name | quote }}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}
rules:
  - apiGroups: [certificates.k8s.io]
    resources: [certificatesigningrequests]
    verbs: [list, watch]
  - apiGroups: [certificates.k8s.io]
    resources: [certificatesigningrequests/approval]
    verbs: [update]
  - apiGroups: [certificates.k8s.io]
    resources: [signers]
    resourceNames: [kubernetes.io/kubelet-serving]
    verbs: [approve]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $name }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $name }} }
subjects:
  {{- include "vcd.subject" . | nindent 2 }}
{{- $ruleByNamespace := dict
  "kube-public" "resources: [configmaps], resourceNames: [cluster-info], verbs: [get]"
  "kube-system" "resources: [configmaps], resourceNames: [kubeadm-config], verbs: [get]"
  "default" "resources: [events], verbs: [create, patch]"
}}
{{- range $namespace, $rule := $ruleByNamespace }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ $name }}
  namespace: {{ $namespace }}
rules:
  - {apiGroups: [""], {{ $rule }} }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ $name }}
  namespace: {{ $namespace }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $name }} }
subjects:
  {{- include "vcd.subject" $ | nindent 2 }}
{{- end }}
{{- end }}
