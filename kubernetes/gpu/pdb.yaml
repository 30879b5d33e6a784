# For the shoot: keeps a Deployment's GPUs in service while its pool is rolled.
# MCM takes a new Node for available before its GPU is, and goes on to drain the old ones.
# With this budget, each drain waits until the pod evicted before it is Ready on a new GPU.
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: inference
  namespace: default
spec:
  maxUnavailable: 1 # run at least two replicas, or the only one is evicted
  selector:
    matchLabels:
      app: inference
