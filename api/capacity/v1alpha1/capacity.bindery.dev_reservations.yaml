---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.21.0
  name: reservations.capacity.bindery.dev
spec:
  group: capacity.bindery.dev
  names:
    categories:
    - capacity
    kind: Reservation
    listKind: ReservationList
    plural: reservations
    singular: reservation
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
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
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      type: string
    - jsonPath: .spec.peer
      name: Peer
      priority: 1
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          Reservation holds instances for a limited time, and can purchase them.
          It gets either all the instances that it asks for, or none. Deleting it gives them back.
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
            description: Spec cannot be changed, except to set purchase.
            properties:
              count:
                default: 1
                description: Count is the number of instances.
                format: int32
                maximum: 1000
                minimum: 1
                type: integer
              offering:
                description: Offering is the name of the offering, as a Discovery
                  lists it.
                maxLength: 63
                pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                type: string
              peer:
                description: 'Peer is the peer to buy from. Default: this provider''s
                  own stock.'
                maxLength: 63
                pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                type: string
              purchase:
                description: Purchase turns the hold into a Contract of the same name.
                  It can be set at once, or before the hold expires.
                type: boolean
            required:
            - offering
            type: object
            x-kubernetes-validations:
            - message: offering, peer and count cannot be changed; make another Reservation
              rule: 'self.offering == oldSelf.offering && self.count == oldSelf.count
                && (has(self.peer) ? has(oldSelf.peer) && self.peer == oldSelf.peer
                : !has(oldSelf.peer))'
            - message: a purchase cannot be undone; delete the Reservation to end
                it
              rule: '!has(oldSelf.purchase) || !oldSelf.purchase || has(self.purchase)
                && self.purchase'
          status:
            description: Status is written by Bindery.
            properties:
              conditions:
                description: Conditions has Ready, which is true while it is Held
                  or Purchased.
                items:
                  description: Condition contains details for one aspect of the current
                    state of this API Resource.
                  properties:
                    lastTransitionTime:
                      description: |-
                        lastTransitionTime is the last time the condition transitioned from one status to another.
                        This should be when the underlying condition changed.  If that is not known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: |-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      description: |-
                        observedGeneration represents the .metadata.generation that the condition was set based upon.
                        For instance, if .metadata.generation is currently 12, but the .status.conditions[x].observedGeneration is 9, the condition is out of date
                        with respect to the current state of the instance.
                      format: int64
                      minimum: 0
                      type: integer
                    reason:
                      description: |-
                        reason contains a programmatic identifier indicating the reason for the condition's last transition.
                        Producers of specific condition types may define expected values and meanings for this field,
                        and whether the values are considered a guaranteed API.
                        The value should be a CamelCase string.
                        This field may not be empty.
                      maxLength: 1024
                      minLength: 1
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      maxLength: 316
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                maxItems: 16
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              contract:
                description: Contract is the name of the Contract, once it is purchased.
                maxLength: 253
                type: string
              expiresAt:
                description: ExpiresAt is when the hold ends or, after a purchase,
                  when the contract ends.
                format: date-time
                type: string
              phase:
                description: Phase is Pending, Held, Purchased, Expired or Failed.
                enum:
                - Pending
                - Held
                - Purchased
                - Expired
                - Failed
                type: string
              price:
                description: Price is the price of one instance. It is fixed when
                  the hold begins.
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
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
