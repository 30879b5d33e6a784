# For the shoot, the cluster that the nodes join: the rights that Gardener gives MCM's pod, and no
# more. Under Gardener these objects exist already.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: machine-controller-manager
  namespace: kube-system
---
# To keep Nodes in step with their Machines, and to drain them.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: gardener.cloud:target:machine-controller-manager
rules:
  - apiGroups: [""]
    resources:
      - nodes
      - nodes/status
      - pods
      - endpoints
      - replicationcontrollers
      - persistentvolumes
      - persistentvolumeclaims
    verbs: [get, list, watch, create, update, patch, delete, deletecollection]
  - apiGroups: [""]
    resources: [pods/eviction]
    verbs: [create]
  - apiGroups: [apps]
    resources: [deployments, replicasets, statefulsets, daemonsets]
    verbs: [get, list, watch, create, update, patch, delete, deletecollection]
  - apiGroups: [batch]
    resources: [jobs, cronjobs]
    verbs: [get, list, watch, create, update, patch, delete, deletecollection]
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [list, watch]
  - apiGroups: [storage.k8s.io]
    resources: [volumeattachments]
    verbs: [get, list, watch, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: gardener.cloud:target:machine-controller-manager
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: gardener.cloud:target:machine-controller-manager
subjects:
  - kind: ServiceAccount
    name: machine-controller-manager
    namespace: kube-system
---
# To issue a bootstrap token for each new machine.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: gardener.cloud:target:machine-controller-manager
  namespace: kube-system
rules:
  - apiGroups: [""]
    resources: [secrets]
    verbs: [get, list, create, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: gardener.cloud:target:machine-controller-manager
  namespace: kube-system
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: gardener.cloud:target:machine-controller-manager
subjects:
  - kind: ServiceAccount
    name: machine-controller-manager
    namespace: kube-system
