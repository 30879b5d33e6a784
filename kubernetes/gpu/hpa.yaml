# For the shoot: scales a Deployment on how busy its pods keep their GPUs.
# Under MIG use gpu_engine_active; for memory, gpu_memory_used_bytes with a target such as 30Gi.
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: inference
  namespace: default
spec:
  scaleTargetRef:
    apiVersion: apps/v1
    kind: Deployment
    name: inference
  minReplicas: 1
  maxReplicas: 8
  metrics:
    - type: Pods
      pods:
        metric:
          name: gpu_utilization # percent
        target:
          type: AverageValue
          averageValue: "70"
