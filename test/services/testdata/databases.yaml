# The CRD of the small operator in the tests of the sync service. Each test gives it a group of its own.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: databases.operator.example.com
spec:
  group: operator.example.com
  scope: Namespaced
  names: {kind: Database, plural: databases, shortNames: [db]}
  versions:
  - name: v1
    served: true
    storage: true
    subresources: {status: {}}
    additionalPrinterColumns:
    - {name: Size, type: integer, jsonPath: .spec.size}
    - {name: Class, type: string, jsonPath: .spec.class}
    schema:
      openAPIV3Schema:
        type: object
        properties:
          spec:
            type: object
            required: [size, class]
            x-kubernetes-validations:
            - {rule: "self.size <= 5 || self.class == 'large'", message: it is too large for its class}
            properties:
              size: {type: integer, maximum: 10}
              class: {type: string}
              engine: {type: string, default: postgres}
              passwordSecret: {type: string}
              zone: {type: string}
              users:
                type: array
                x-kubernetes-list-type: map
                x-kubernetes-list-map-keys: [name]
                items:
                  type: object
                  required: [name]
                  properties:
                    name: {type: string}
          status:
            type: object
            properties:
              observedGeneration: {type: integer}
              size: {type: integer}
              node: {type: string}
              conditions:
                type: array
                items:
                  type: object
                  properties:
                    type: {type: string, enum: [Ready]}
                    status: {type: string}
                    observedGeneration: {type: integer}
