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
          It has no status subresource, so that restoring a backup also restores its status.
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
                description: ArrivedAt is when the request arrived. Waiting requests
                  are filled in this order.
                format: date-time
                type: string
              buyer:
                description: Buyer is the tenant or the peer that makes the request.
                properties:
                  cluster:
                    description: Cluster is the cluster ID of a tenant.
                    maxLength: 63
                    type: string
                  customer:
                    description: Customer is the peer's own name for the customer
                      on whose behalf it buys.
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
                description: |-
                  Closed is set once the buyer has released the transaction and will not ask about it again.
                  Bindery may then delete this object.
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
                description: Name is the name of the Reservation.
                maxLength: 253
                type: string
              namespace:
                description: Namespace is the namespace of the Reservation.
                maxLength: 63
                type: string
              nonce:
                description: |-
                  Nonce distinguishes this Transaction from an earlier one with the same name.
                  Unlike a UID, it survives a restore from a backup.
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
                description: Released ends the transaction. An operator may set this
                  to cancel a hold or a contract.
                type: boolean
              seller:
                description: Seller is the Peer to buy from. If it is empty, the instances
                  come from this installation's stock.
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
                description: Attempt increases when the transaction gives back the
                  instances that it has claimed, because it cannot get all.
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
                description: ExpiresAt is when the hold ends or, after a purchase,
                  when the contract ends.
                format: date-time
                type: string
              instances:
                description: Instances lists the instances that the transaction got.
                  It is set once.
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
              message:
                description: Message explains the reason to the buyer.
                maxLength: 1024
                type: string
              phase:
                description: Phase is empty until the leader has seen the request.
                enum:
                - Pending
                - Held
                - Purchased
                - Expired
                - Failed
                type: string
              price:
                description: Price is the price of one instance when the hold began.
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
                description: Reason says in one word why the transaction waits, has
                  failed or has ended.
                maxLength: 64
                type: string
              removed:
                description: Removed has the IDs of the instances that are no longer
                  in the seller's inventory.
                items:
                  maxLength: 128
                  type: string
                maxItems: 1000
                type: array
              sent:
                description: Sent is set once the request may have been sent to the
                  seller.
                type: boolean
              term:
                description: Term is the Offering's term when the hold began.
                maxLength: 32
                type: string
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources: {}
