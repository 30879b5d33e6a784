# The cloud controller, in the cluster that it serves. It needs rbac-cloud-controller.yaml, and a Secret
# kube-system/vcd with the keys of secret.yaml. docs/cloud-controller.md explains the rest.
apiVersion: v1
kind: ConfigMap
metadata:
  name: vcd-cloud-controller
  namespace: kube-system
data:
  # It is read at the start, so restart the Deployment after a change.
  config.yaml: |
    apiVersion: vcd.gardener.cloud/v1alpha1
    kind: CloudControllerConfig
    # The namespace of the MachineClasses, and their providerSpec.cluster.
    namespace: shoot--dev--vcd
    cluster: dev
    # Remove this key if Services of the type LoadBalancer are not wanted.
    loadBalancers:
      network: nodes
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: vcd-cloud-controller
  namespace: kube-system
spec:
  replicas: 1
  # The pod holds a port of its host, and a new cluster has only one host.
  strategy:
    rollingUpdate: {maxSurge: 0, maxUnavailable: 1}
  selector:
    matchLabels:
      app.kubernetes.io/name: vcd-cloud-controller
  template:
    metadata:
      labels:
        app.kubernetes.io/name: vcd-cloud-controller
    spec:
      serviceAccountName: vcd-cloud-controller
      priorityClassName: system-cluster-critical
      # The network plugin and the cluster's DNS may be waiting for the Nodes that this pod initializes.
      hostNetwork: true
      dnsPolicy: Default
      tolerations:
        - {key: node.cloudprovider.kubernetes.io/uninitialized, operator: Exists, effect: NoSchedule}
        - {key: node.kubernetes.io/not-ready, operator: Exists, effect: NoSchedule}
        - {key: node-role.kubernetes.io/control-plane, operator: Exists, effect: NoSchedule}
      affinity:
        nodeAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              preference:
                matchExpressions:
                  - {key: node-role.kubernetes.io/control-plane, operator: Exists}
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: cloud-controller
          image: machine-controller-manager-provider-vcd:dev # your build of the Dockerfile
          command: [/cloud-controller]
          args:
            - --cloud-config=/etc/vcd/config/config.yaml
            - --vcd-credentials=/etc/vcd/credentials
            - --v=2
          ports:
            - {name: metrics, containerPort: 10258}
          livenessProbe:
            # An uninitialized Node may have no address yet, and then neither has the pod.
            httpGet: {host: 127.0.0.1, path: /healthz, port: metrics, scheme: HTTPS}
            initialDelaySeconds: 30
            timeoutSeconds: 5
          resources:
            requests: {cpu: 10m, memory: 64Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - {name: config, mountPath: /etc/vcd/config, readOnly: true}
            - {name: credentials, mountPath: /etc/vcd/credentials, readOnly: true}
      volumes:
        - {name: config, configMap: {name: vcd-cloud-controller}}
        - {name: credentials, secret: {secretName: vcd}}
