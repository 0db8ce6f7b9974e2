---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.21.0
  name: offerings.capacity.bindery.dev
spec:
  group: capacity.bindery.dev
  names:
    categories:
    - capacity
    kind: Offering
    listKind: OfferingList
    plural: offerings
    singular: offering
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.stock
      name: Stock
      type: integer
    - jsonPath: .status.free
      name: Free
      type: integer
    - jsonPath: .status.waiting
      name: Waiting
      type: integer
    - jsonPath: .spec.price.amount
      name: Price
      type: string
    - jsonPath: .spec.price.currency
      name: Currency
      type: string
    - jsonPath: .spec.price.period
      name: Per
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          Offering is one type of instance, and the terms on which it is sold.
          Discoveries select Offerings by label, and show all of an Offering's labels to tenants.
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
            description: Spec has the terms. A change does not affect existing holds
              and contracts.
            properties:
              holdFor:
                default: 15m
                description: HoldFor is how long instances are held without a purchase.
                maxLength: 32
                type: string
                x-kubernetes-validations:
                - message: give a duration of 1s or more, in h, m and s, such as 720h
                  rule: duration(self) >= duration('1s')
              perTenant:
                description: PerTenant limits how many instances of this offering
                  one tenant may have.
                properties:
                  instances:
                    description: 'Instances limits the instances that the buyer holds
                      or has purchased. Default: no limit.'
                    format: int32
                    minimum: 0
                    type: integer
                  unpaid:
                    description: 'Unpaid limits the instances that the buyer holds
                      without a purchase. Default: 10 for a tenant, 100 for a peer.'
                    format: int32
                    minimum: 0
                    type: integer
                type: object
              price:
                description: Price is the price of one instance.
                properties:
                  amount:
                    description: Amount is a decimal number in quotes, such as "1.20".
                    pattern: ^[0-9]{1,15}(\.[0-9]{1,9})?$
                    type: string
                  currency:
                    description: Currency is a code such as EUR.
                    pattern: ^[A-Z]{3}$
                    type: string
                  period:
                    description: Period is the time that the amount pays for, such
                      as 1h.
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: give a duration of 1s or more, in h, m and s, such
                        as 720h
                      rule: duration(self) >= duration('1s')
                required:
                - amount
                - currency
                - period
                type: object
              requireCleaning:
                description: |-
                  RequireCleaning keeps an instance that was under contract from being sold again
                  until the inventory file gives it a cleanedAt that is later than its release.
                type: boolean
              resources:
                additionalProperties:
                  description: |-
                    Quantity is an amount such as 8, 500m or 32Gi. Unlike a Kubernetes quantity, it cannot
                    have an exponent, because a huge exponent can make a comparison take minutes.
                  pattern: ^[0-9]{1,19}(\.[0-9]{1,9})?(m|k|M|G|T|P|Ki|Mi|Gi|Ti|Pi)?$
                  x-kubernetes-int-or-string: true
                description: Resources is what one instance has, such as cpu and memory.
                maxProperties: 32
                type: object
              term:
                description: Term is how long a contract lasts, such as 720h.
                maxLength: 32
                type: string
                x-kubernetes-validations:
                - message: give a duration of 1s or more, in h, m and s, such as 720h
                  rule: duration(self) >= duration('1s')
            required:
            - price
            - term
            type: object
          status:
            description: Status is written by Bindery.
            properties:
              free:
                description: Free is the number of instances that can be sold now.
                format: int32
                minimum: 0
                type: integer
              stock:
                description: Stock is the number of its instances in the inventory.
                format: int32
                minimum: 0
                type: integer
              waiting:
                description: Waiting is the number of reservations that wait for free
                  instances.
                format: int32
                minimum: 0
                type: integer
            type: object
        required:
        - spec
        type: object
        x-kubernetes-validations:
        - message: the name may have 63 characters at most
          rule: size(self.metadata.name) <= 63
    served: true
    storage: true
    subresources:
      status: {}
