# A modest pod of a Deployment. It is never scheduled, and so lacks the status that a running one would add.
apiVersion: v1
kind: Pod
metadata:
  generateName: web-7d9c6b5f4-
  labels: {app.kubernetes.io/name: web, app.kubernetes.io/instance: shop, pod-template-hash: 7d9c6b5f4}
  annotations: {prometheus.io/scrape: "true", prometheus.io/port: "9090"}
  ownerReferences:
    - {apiVersion: apps/v1, kind: ReplicaSet, name: web-7d9c6b5f4, uid: 6f1c2a52-0b5e-4b0e-9d53-1f0f6c1d2e3a, controller: true}
spec:
  containers:
    - name: web
      image: registry.example.com/shop/web:1.24.3
      args: [--listen=:8080, --metrics=:9090]
      env:
        - {name: LOG_LEVEL, value: info}
        - {name: POD_NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
        - {name: DATABASE_URL, valueFrom: {secretKeyRef: {name: database, key: url}}}
      ports: [{name: http, containerPort: 8080}, {name: metrics, containerPort: 9090}]
      resources: {requests: {cpu: 100m, memory: 128Mi}, limits: {memory: 256Mi}}
      readinessProbe: {httpGet: {path: /ready, port: http}}
      livenessProbe: {httpGet: {path: /live, port: http}}
      volumeMounts: [{name: config, mountPath: /etc/web}, {name: tmp, mountPath: /tmp}]
  volumes:
    - {name: config, configMap: {name: web}}
    - {name: tmp, emptyDir: {}}
