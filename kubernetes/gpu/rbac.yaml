# For the shoot: the rights to install the charts of a GPU pool, which Gardener's role for MCM lacks.
# Give the controller a kubeconfig for this account in --gpu-kubeconfig. It is used for nothing else.
#
# Nothing less than cluster-admin would be any safer. The charts bring CRDs, an APIService,
# privileged DaemonSets and ClusterRoles of their own, and whoever may create and bind those roles
# may grant itself anything.
#
# Without --gpu-kubeconfig the controller installs the charts with --target-kubeconfig. For that,
# name Gardener's own account, kube-system/machine-controller-manager, as the subject below. It
# saves a second kubeconfig, but makes both containers of MCM's pod administrators of the shoot.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: machine-controller-charts
  namespace: kube-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: machine-controller-charts
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: cluster-admin
subjects:
  - kind: ServiceAccount
    name: machine-controller-charts
    namespace: kube-system
