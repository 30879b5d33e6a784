# MCM's manager with this provider beside it, on the flags that Gardener passes. The sandbox reads
# its flags from this file. Under Gardener you do not apply it: gardenlet deploys the first
# container, and a provider extension adds the second.
# Elsewhere, install the chart in chart/.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: machine-controller-manager
  namespace: shoot--dev--vcd
spec:
  replicas: 1
  selector:
    matchLabels:
      app: kubernetes
      role: machine-controller-manager
  template:
    metadata:
      labels:
        app: kubernetes
        role: machine-controller-manager
    spec:
      serviceAccountName: machine-controller-manager
      terminationGracePeriodSeconds: 5
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        seccompProfile:
          type: RuntimeDefault
      containers:
        # Turns MachineDeployments into Machines.
        - name: machine-controller-manager
          image: machine-controller-manager:v0.63.1 # Gardener's image, from your registry
          command: [/machine-controller-manager]
          args:
            - --control-kubeconfig=inClusterConfig
            - --target-kubeconfig=/var/run/secrets/gardener.cloud/shoot/generic-kubeconfig/kubeconfig
            - --namespace=shoot--dev--vcd
            - --port=10258
            - --concurrent-syncs=30
            - --kube-api-qps=150
            - --kube-api-burst=200
            - --machine-safety-overshooting-period=1m
            - --safety-up=2
            - --safety-down=1
            - --v=3
          ports:
            - name: metrics
              containerPort: 10258
          livenessProbe:
            httpGet:
              path: /healthz
              port: metrics
            initialDelaySeconds: 30
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 3
          resources:
            requests:
              cpu: 10m
              memory: 20M
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - name: kubeconfig
              mountPath: /var/run/secrets/gardener.cloud/shoot/generic-kubeconfig
              readOnly: true

        # Turns Machines into VMs. Gardener sets only `args`, so the image's entry point must be
        # /machine-controller.
        - name: machine-controller-manager-vcd
          image: machine-controller-manager-provider-vcd:dev # your build of cmd/machine-controller
          args:
            - --control-kubeconfig=inClusterConfig
            - --target-kubeconfig=/var/run/secrets/gardener.cloud/shoot/generic-kubeconfig/kubeconfig
            - --namespace=shoot--dev--vcd
            - --port=10259
            - --kube-api-qps=100
            - --kube-api-burst=200
            - --machine-creation-timeout=20m
            - --machine-drain-timeout=2h
            - --machine-health-timeout=10m
            - --machine-safety-apiserver-statuscheck-timeout=30s
            - --machine-safety-apiserver-statuscheck-period=1m
            - --machine-safety-orphan-vms-period=30m
            - --v=3
          ports:
            - name: providermetrics
              containerPort: 10259
          livenessProbe:
            httpGet:
              path: /healthz
              port: providermetrics
            initialDelaySeconds: 30
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 3
          resources:
            requests:
              cpu: 10m
              memory: 20Mi
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - name: kubeconfig
              mountPath: /var/run/secrets/gardener.cloud/shoot/generic-kubeconfig
              readOnly: true
      volumes:
        - name: kubeconfig
          secret:
            secretName: shoot-kubeconfig # with the key `kubeconfig`
