apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: gpu-operator
rules:
  - apiGroups: [nvidia.com]
    resources: [clusterpolicies]
    verbs: ["*"]
