# For the cluster that the nodes join, if a class has `join: {method: kubeadm}`: the rights that
# this needs beyond rbac-shoot.yaml, for the same ServiceAccount. Do not apply it under Gardener,
# which joins nodes and approves their certificates itself.

# To approve the serving certificates of the Machines' kubelets. RBAC limits approval to one
# signer, so this role cannot approve a client certificate.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: machine-controller-manager:join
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
  name: machine-controller-manager:join
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: machine-controller-manager:join
subjects:
  - kind: ServiceAccount
    name: machine-controller-manager
    namespace: kube-system
---
# To read the API server's address and the cluster's CA.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: machine-controller-manager:join
  namespace: kube-public
rules:
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [cluster-info]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: machine-controller-manager:join
  namespace: kube-public
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: machine-controller-manager:join
subjects:
  - kind: ServiceAccount
    name: machine-controller-manager
    namespace: kube-system
---
# To read the cluster's image repository and its networks.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: machine-controller-manager:join
  namespace: kube-system
rules:
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [kubeadm-config]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: machine-controller-manager:join
  namespace: kube-system
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: machine-controller-manager:join
subjects:
  - kind: ServiceAccount
    name: machine-controller-manager
    namespace: kube-system
---
# To say why a certificate request that fits no Machine is not approved. Such a request has no
# namespace, so Kubernetes keeps its Events in `default`.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: machine-controller-manager:join
  namespace: default
rules:
  - apiGroups: [""]
    resources: [events]
    verbs: [create, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: machine-controller-manager:join
  namespace: default
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: machine-controller-manager:join
subjects:
  - kind: ServiceAccount
    name: machine-controller-manager
    namespace: kube-system
