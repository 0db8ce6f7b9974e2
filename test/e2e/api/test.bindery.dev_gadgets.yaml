---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.21.0
  name: gadgets.test.bindery.dev
spec:
  group: test.bindery.dev
  names:
    kind: Gadget
    listKind: GadgetList
    plural: gadgets
    singular: gadget
  scope: Cluster
  versions:
  - name: v1
    schema:
      openAPIV3Schema:
        description: Gadget is cluster-scoped, and has no conditions.
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          kind:
            description: |-
              Kind is a string value representing the REST resource this object represents.
              Servers may infer this from the endpoint the client submits requests to.
              Cannot be updated.
              In CamelCase.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
            type: string
          metadata:
            type: object
          spec:
            description: Spec is that of both kinds.
            properties:
              period:
                description: Period is any string to the server, so a tenant can store
                  one that Go cannot read.
                type: string
              value:
                type: string
            type: object
          status:
            description: GadgetStatus is what a test's reconciler writes.
            properties:
              echo:
                type: string
            type: object
        type: object
    served: true
    storage: true
    subresources:
      status: {}
