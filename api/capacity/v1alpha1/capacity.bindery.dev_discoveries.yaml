---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.21.0
  name: discoveries.capacity.bindery.dev
spec:
  group: capacity.bindery.dev
  names:
    categories:
    - capacity
    kind: Discovery
    listKind: DiscoveryList
    plural: discoveries
    singular: discovery
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.matches
      name: Matches
      type: integer
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: Discovery is a search for the offerings of this provider and
          of its peers. Bindery keeps the result up to date.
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
            description: Spec narrows the search. An empty one finds everything.
            properties:
              minResources:
                additionalProperties:
                  description: |-
                    Quantity is an amount such as 8, 500m or 32Gi. Unlike a Kubernetes quantity, it cannot
                    have an exponent, because a huge exponent can make a comparison take minutes.
                  pattern: ^[0-9]{1,19}(\.[0-9]{1,9})?(m|k|M|G|T|P|Ki|Mi|Gi|Ti|Pi)?$
                  x-kubernetes-int-or-string: true
                description: MinResources is the minimum of each resource, such as
                  cpu or memory, that one instance must have.
                maxProperties: 32
                type: object
              selector:
                description: Selector matches the labels of offerings.
                properties:
                  matchExpressions:
                    description: matchExpressions is a list of label selector requirements.
                      The requirements are ANDed.
                    items:
                      description: |-
                        A label selector requirement is a selector that contains values, a key, and an operator that
                        relates the key and values.
                      properties:
                        key:
                          description: key is the label key that the selector applies
                            to.
                          type: string
                        operator:
                          description: |-
                            operator represents a key's relationship to a set of values.
                            Valid operators are In, NotIn, Exists and DoesNotExist.
                          type: string
                        values:
                          description: |-
                            values is an array of string values. If the operator is In or NotIn,
                            the values array must be non-empty. If the operator is Exists or DoesNotExist,
                            the values array must be empty. This array is replaced during a strategic
                            merge patch.
                          items:
                            type: string
                          type: array
                          x-kubernetes-list-type: atomic
                      required:
                      - key
                      - operator
                      type: object
                    type: array
                    x-kubernetes-list-type: atomic
                  matchLabels:
                    additionalProperties:
                      type: string
                    description: |-
                      matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels
                      map is equivalent to an element of matchExpressions, whose key field is "key", the
                      operator is "In", and the values array contains only "value". The requirements are ANDed.
                    type: object
                type: object
                x-kubernetes-map-type: atomic
            type: object
          status:
            description: Status is written by Bindery.
            properties:
              conditions:
                description: Conditions has Ready, and PeersAnswered if there are
                  peers.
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
              failedPeers:
                description: FailedPeers names the peers whose offerings are missing
                  because they gave no usable answer.
                items:
                  maxLength: 63
                  type: string
                type: array
              matches:
                description: Matches is the number of offerings that match.
                format: int32
                minimum: 0
                type: integer
              offerings:
                description: 'Offerings lists the first 200 matches: first this provider''s
                  own, and then each peer''s.'
                items:
                  description: Listing is an offering as a buyer sees it.
                  properties:
                    free:
                      description: Free is the number of instances that were free
                        a moment ago.
                      format: int32
                      minimum: 0
                      type: integer
                    labels:
                      additionalProperties:
                        type: string
                      description: Labels are the labels of the Offering.
                      maxProperties: 1024
                      type: object
                    name:
                      description: Name is the offering to give in a Reservation.
                      maxLength: 63
                      type: string
                    peer:
                      description: Peer is the peer to give in a Reservation. It is
                        empty for this provider's own stock.
                      maxLength: 63
                      type: string
                    price:
                      description: Price is the price of one instance.
                      properties:
                        amount:
                          description: Amount is a decimal number in quotes, such
                            as "1.20".
                          pattern: ^[0-9]{1,15}(\.[0-9]{1,9})?$
                          type: string
                        currency:
                          description: Currency is a code such as EUR.
                          pattern: ^[A-Z]{3}$
                          type: string
                        period:
                          description: Period is the time that the amount pays for,
                            such as 1h.
                          maxLength: 32
                          type: string
                          x-kubernetes-validations:
                          - message: give a duration of 1s or more, in h, m and s,
                              such as 720h
                            rule: duration(self) >= duration('1s')
                      required:
                      - amount
                      - currency
                      - period
                      type: object
                    resources:
                      additionalProperties:
                        description: |-
                          Quantity is an amount such as 8, 500m or 32Gi. Unlike a Kubernetes quantity, it cannot
                          have an exponent, because a huge exponent can make a comparison take minutes.
                        pattern: ^[0-9]{1,19}(\.[0-9]{1,9})?(m|k|M|G|T|P|Ki|Mi|Gi|Ti|Pi)?$
                        x-kubernetes-int-or-string: true
                      description: Resources is what one instance has.
                      type: object
                    term:
                      description: Term is how long a contract lasts.
                      maxLength: 32
                      type: string
                  required:
                  - name
                  - price
                  - term
                  type: object
                maxItems: 200
                type: array
            type: object
        type: object
    served: true
    storage: true
    subresources:
      status: {}
