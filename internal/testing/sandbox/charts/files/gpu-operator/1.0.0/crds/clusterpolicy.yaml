apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: clusterpolicies.nvidia.com
spec:
  group: nvidia.com
  scope: Cluster
  names:
    kind: ClusterPolicy
    plural: clusterpolicies
  versions:
    - name: v1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              properties:
                # An unknown field is only dropped, whereas an unknown value here is refused.
                chartVersion:
                  type: string
                  enum: [1.0.0]
                mig:
                  type: object
                  properties:
                    strategy:
                      type: string
                      enum: [none, single, mixed]
                driver:
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
