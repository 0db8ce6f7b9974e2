---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.21.0
  name: contracts.capacity.bindery.dev
spec:
  group: capacity.bindery.dev
  names:
    categories:
    - capacity
    kind: Contract
    listKind: ContractList
    plural: contracts
    singular: contract
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.offering
      name: Offering
      type: string
    - jsonPath: .status.phase
      name: Phase
      type: string
    - jsonPath: .spec.endsAt
      name: Ends
      type: string
    - jsonPath: .status.draining
      name: Draining
      type: string
    - jsonPath: .status.instanceIDs
      name: Instances
      priority: 1
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          Contract shows a tenant what its Reservation has purchased.
          It is a copy from the seller's ledger, so editing or deleting it has no effect.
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
            description: Spec is what was sold.
            properties:
              endsAt:
                description: EndsAt is when the contract ends, and the instances return
                  to the seller.
                format: date-time
                type: string
              instances:
                description: Instances lists the instances that were sold.
                items:
                  description: SoldInstance is one instance in a contract.
                  properties:
                    id:
                      description: ID is the instance's ID in the seller's inventory.
                      maxLength: 128
                      type: string
                    nodeName:
                      description: NodeName is the name under which its Node is adopted.
                      maxLength: 253
                      type: string
                  required:
                  - id
                  type: object
                maxItems: 1000
                type: array
              offering:
                description: Offering is the name of the offering.
                maxLength: 63
                type: string
              peer:
                description: Peer is the peer that sold it, if any.
                maxLength: 63
                type: string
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
              startsAt:
                description: StartsAt is when it was purchased.
                format: date-time
                type: string
              transaction:
                description: Transaction is the name of the Transaction that records
                  the purchase in the provider workspace.
                maxLength: 253
                type: string
            required:
            - offering
            - transaction
            type: object
          status:
            description: Status is written by Bindery.
            properties:
              draining:
                description: Draining has the IDs of the instances that the seller
                  is about to take out of service.
                items:
                  maxLength: 128
                  type: string
                maxItems: 1000
                type: array
              instanceIDs:
                description: InstanceIDs has the first IDs of spec.instances as one
                  line, for kubectl get.
                maxLength: 1024
                type: string
              phase:
                description: Phase is Purchased, and then Expired.
                enum:
                - Pending
                - Held
                - Purchased
                - Expired
                - Failed
                type: string
              removed:
                description: Removed has the IDs of the instances that are no longer
                  in the seller's inventory.
                items:
                  maxLength: 128
                  type: string
                maxItems: 1000
                type: array
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources: {}
