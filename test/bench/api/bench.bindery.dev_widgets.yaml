---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.21.0
  name: widgets.bench.bindery.dev
spec:
  group: bench.bindery.dev
  names:
    kind: Widget
    listKind: WidgetList
    plural: widgets
    singular: widget
  scope: Namespaced
  versions:
  - name: v1
    schema:
      openAPIV3Schema:
        description: Widget is a small namespaced object.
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
            description: WidgetSpec is what the load generator edits.
            properties:
              editedAt:
                description: EditedAt is the time of the last edit, in nanoseconds
                  since 1970.
                format: int64
                type: integer
            type: object
          status:
            description: WidgetStatus is what the writing workload stores.
            properties:
              stamp:
                description: Stamp names the run and the edit that were last reconciled.
                type: string
            type: object
        type: object
    served: true
    storage: true
    subresources:
      status: {}
