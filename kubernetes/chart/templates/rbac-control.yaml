apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "vcd.metadata" . | nindent 2 }}
{{- if not .Values.target.rightsOnly }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "vcd.metadata" . | nindent 2 }}
rules:
  - apiGroups: [machine.sapcloud.io]
    resources: [machines, machinesets]
    verbs: [get, list, watch, create, update, patch, delete]
  - apiGroups: [machine.sapcloud.io]
    resources: [machinedeployments, machineclasses]
    verbs: [get, list, watch, update, patch]
  - apiGroups: [machine.sapcloud.io]
    resources: [machines/status, machinesets/status, machinedeployments/status]
    verbs: [update, patch]
  # The writes are for finalizers.
  - apiGroups: [""]
    resources: [secrets]
    verbs: [get, list, watch, update, patch]
  - apiGroups: [""]
    resources: [events]
    verbs: [create, patch]
  # One Lease for each container. RBAC cannot limit `create` to a name.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [machine-controller, machine-controller-manager]
    verbs: [get, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  {{- include "vcd.metadata" . | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ .Values.name | quote }} }
subjects:
  {{- include "vcd.subject" . | nindent 2 }}
{{- end }}
