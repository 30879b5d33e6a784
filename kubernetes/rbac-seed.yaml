# For the seed, the cluster that holds the Machines: the rights that Gardener gives MCM's pod, and
# no more. Under Gardener these objects exist already.
apiVersion: v1
kind: Namespace
metadata:
  name: shoot--dev--vcd
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: machine-controller-manager
  namespace: shoot--dev--vcd
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: machine-controller-manager
  namespace: shoot--dev--vcd
rules:
  - apiGroups: [machine.sapcloud.io]
    resources:
      - machines
      - machines/status
      - machinesets
      - machinesets/status
      - machinedeployments
      - machinedeployments/status
      - machineclasses
      - machineclasses/status
    verbs: [get, list, watch, create, update, patch, delete, deletecollection]
  - apiGroups: [""]
    resources: [secrets]
    verbs: [get, list, watch, create, update, patch, delete, deletecollection]
  - apiGroups: ["", events.k8s.io]
    resources: [events]
    verbs: [get, list, create, update, patch]
  # One Lease for each container. RBAC cannot limit `create` to a name.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [machine-controller, machine-controller-manager]
    verbs: [get, watch, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: machine-controller-manager
  namespace: shoot--dev--vcd
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: machine-controller-manager
subjects:
  - kind: ServiceAccount
    name: machine-controller-manager
    namespace: shoot--dev--vcd
