---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.21.0
  name: transactions.capacity.bindery.dev
spec:
  group: capacity.bindery.dev
  names:
    categories:
    - capacity
    kind: Transaction
    listKind: TransactionList
    plural: transactions
    singular: transaction
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.buyer.path
      name: Tenant
      type: string
    - jsonPath: .spec.buyer.peer
      name: Buying peer
      type: string
    - jsonPath: .spec.offering
      name: Offering
      type: string
    - jsonPath: .spec.count
      name: Count
      type: integer
    - jsonPath: .status.phase
      name: Phase
      type: string
    - jsonPath: .status.expiresAt
      name: Expires
      type: string
    - jsonPath: .spec.seller
      name: Selling peer
      priority: 1
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          Transaction is the ledger's record of one reservation, of a tenant or of a peer. Bindery writes it.
          It has no status subresource, so that a backup restores it whole.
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
            description: Spec is what the buyer has asked for.
            properties:
              arrivedAt:
                description: ArrivedAt is its place among those that wait.
                format: date-time
                type: string
              buyer:
                description: Buyer is who asks.
                properties:
                  cluster:
                    description: Cluster is the cluster ID of a tenant.
                    maxLength: 63
                    type: string
                  customer:
                    description: Customer is the peer's own name for whom it buys.
                    maxLength: 128
                    type: string
                  path:
                    description: Path is the workspace of a tenant.
                    maxLength: 1024
                    type: string
                  peer:
                    description: Peer is the name of a Peer.
                    maxLength: 63
                    type: string
                type: object
                x-kubernetes-validations:
                - message: it cannot be changed
                  rule: self == oldSelf
              closed:
                description: Closed says that the buyer has released it and will not
                  ask for it again, so that the record may go.
                type: boolean
              count:
                description: Count is the number of instances.
                format: int32
                maximum: 1000
                minimum: 0
                type: integer
                x-kubernetes-validations:
                - message: it cannot be changed
                  rule: self == oldSelf
              id:
                description: ID is the UID of the tenant's Reservation, or the ID
                  that the peer chose.
                maxLength: 128
                type: string
                x-kubernetes-validations:
                - message: it cannot be changed
                  rule: self == oldSelf
              name:
                description: Name is that of the Reservation.
                maxLength: 253
                type: string
              namespace:
                description: Namespace is that of the Reservation.
                maxLength: 63
                type: string
              nonce:
                description: Nonce tells it from an earlier one of the same name.
                  Unlike a UID, it survives a restore.
                maxLength: 64
                type: string
                x-kubernetes-validations:
                - message: it cannot be changed
                  rule: self == oldSelf
              offering:
                description: Offering is the name of the seller's Offering.
                maxLength: 63
                type: string
                x-kubernetes-validations:
                - message: it cannot be changed
                  rule: self == oldSelf
              purchase:
                description: Purchase turns the hold into a contract.
                type: boolean
              released:
                description: Released ends it. An operator may set this to cancel
                  a hold or a contract.
                type: boolean
              seller:
                description: Seller is the Peer from which it is bought. Without one,
                  it comes from the stock here.
                maxLength: 63
                type: string
                x-kubernetes-validations:
                - message: it cannot be changed
                  rule: self == oldSelf
            required:
            - arrivedAt
            - buyer
            - id
            - nonce
            type: object
            x-kubernetes-validations:
            - message: seller, offering and count cannot be changed
              rule: has(self.seller) == has(oldSelf.seller) && has(self.offering)
                == has(oldSelf.offering) && has(self.count) == has(oldSelf.count)
            - message: a release cannot be undone
              rule: '!has(oldSelf.released) || !oldSelf.released || has(self.released)
                && self.released'
            - message: a purchase cannot be undone; release it
              rule: '!has(oldSelf.purchase) || !oldSelf.purchase || has(self.purchase)
                && self.purchase'
            - message: it cannot be opened again
              rule: '!has(oldSelf.closed) || !oldSelf.closed || has(self.closed) &&
                self.closed'
          status:
            description: Status is written by Bindery.
            properties:
              attempt:
                description: Attempt goes up when it gives back the instances that
                  it has claimed, because it cannot get all.
                format: int32
                minimum: 0
                type: integer
              draining:
                description: Draining has the IDs of the instances that the seller
                  is about to take out of service.
                items:
                  maxLength: 128
                  type: string
                maxItems: 1000
                type: array
              endedAt:
                description: EndedAt is when it became Expired or Failed.
                format: date-time
                type: string
              expiresAt:
                description: ExpiresAt is the end of the hold, and then of the contract.
                format: date-time
                type: string
              instances:
                description: Instances are those that it has got. They are set once.
                items:
                  description: SoldInstance is one instance in a contract.
                  properties:
                    id:
                      description: ID is that in the seller's inventory.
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
              message:
                description: Message says that in a sentence for the buyer.
                maxLength: 1024
                type: string
              phase:
                description: Phase is empty until the request has been looked at.
                enum:
                - Pending
                - Held
                - Purchased
                - Expired
                - Failed
                type: string
              price:
                description: Price is that of one instance when they were held.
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
              purchasedAt:
                description: PurchasedAt is the start of the contract.
                format: date-time
                type: string
              reason:
                description: Reason says in one word why it waits, has failed or has
                  ended.
                maxLength: 64
                type: string
              removed:
                description: Removed has the IDs of those that are no longer in its
                  inventory.
                items:
                  maxLength: 128
                  type: string
                maxItems: 1000
                type: array
              sent:
                description: Sent says that a selling peer may have a record of it.
                type: boolean
              term:
                description: Term is that of the Offering when they were held.
                maxLength: 32
                type: string
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources: {}
