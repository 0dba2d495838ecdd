apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: nodepools.example.com
spec:
  group: example.com
  scope: Cluster
  names: {kind: NodePool, listKind: NodePoolList, plural: nodepools, singular: nodepool}
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources:
        status: {}
        scale: {specReplicasPath: .spec.replicas, statusReplicasPath: .status.replicas}
      additionalPrinterColumns:
        - {name: Desired, type: integer, jsonPath: .spec.replicas}
        - {name: Current, type: integer, jsonPath: .status.replicas}
        - {name: Ready, type: integer, jsonPath: .status.readyReplicas}
        - {name: Reason, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].reason'}
      schema:
        openAPIV3Schema:
          description: Keeps the node group of the same name at a number of ready nodes. Deleting it leaves the machines as they are.
          type: object
          required: [spec]
          properties:
            spec:
              type: object
              # A forgotten count must not mean 0.
              required: [replicas]
              properties:
                replicas: {type: integer, format: int32, minimum: 0}
                unreadySeconds:
                  description: How long a Node may be unready before its machine is replaced.
                  type: integer
                  format: int32
                  minimum: 1
                  default: 300
            status:
              type: object
              properties:
                replicas: {type: integer, format: int32}
                readyReplicas: {type: integer, format: int32}
                replacing: {type: string, description: The ID of the machine that is being replaced.}
                conditions:
                  type: array
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys: [type]
                  items:
                    type: object
                    required: [type, status, reason, message, lastTransitionTime]
                    properties:
                      type: {type: string}
                      status: {type: string, enum: ["True", "False", Unknown]}
                      reason: {type: string, pattern: '^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$'}
                      message: {type: string}
                      lastTransitionTime: {type: string, format: date-time}
                      observedGeneration: {type: integer, format: int64}
