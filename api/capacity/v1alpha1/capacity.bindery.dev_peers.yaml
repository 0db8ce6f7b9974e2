---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.21.0
  name: peers.capacity.bindery.dev
spec:
  group: capacity.bindery.dev
  names:
    categories:
    - capacity
    kind: Peer
    listKind: PeerList
    plural: peers
    singular: peer
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.seller.url
      name: Sells at
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: Peer is another installation, or any client of the gateway. Only
          the operator should be able to write it.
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
            description: Spec says whether the peer buys, sells, or both.
            properties:
              buyer:
                description: Buyer lets the peer buy through this installation's gateway.
                properties:
                  perOffering:
                    description: |-
                      PerOffering limits how many instances of each Offering the peer may have in total.
                      Default: each Offering's perTenant.instances, and 100 unpaid.
                    properties:
                      instances:
                        description: 'Instances limits the instances that the buyer
                          holds or has purchased. Default: no limit.'
                        format: int32
                        minimum: 0
                        type: integer
                      unpaid:
                        description: 'Unpaid limits the instances that the buyer holds
                          without a purchase. Default: 10 for a tenant, 100 for a
                          peer.'
                        format: int32
                        minimum: 0
                        type: integer
                    type: object
                  tokenHashes:
                    description: |-
                      TokenHashes has the SHA-256 of each bearer token that the peer may use, in hexadecimal.
                      List two hashes while a token is being rotated.
                    items:
                      pattern: ^[0-9a-f]{64}$
                      type: string
                    maxItems: 4
                    minItems: 1
                    type: array
                required:
                - tokenHashes
                type: object
              seller:
                description: Seller lets this installation's tenants buy from the
                  peer.
                properties:
                  perTenant:
                    description: PerTenant limits how many instances one tenant may
                      have from the peer, over all of the peer's offerings.
                    properties:
                      instances:
                        description: 'Instances limits the instances that the buyer
                          holds or has purchased. Default: no limit.'
                        format: int32
                        minimum: 0
                        type: integer
                      unpaid:
                        description: 'Unpaid limits the instances that the buyer holds
                          without a purchase. Default: 10 for a tenant, 100 for a
                          peer.'
                        format: int32
                        minimum: 0
                        type: integer
                    type: object
                  secretName:
                    description: |-
                      SecretName names a Secret in Bindery's namespace that has the key token.
                      It also needs the key ca.crt, unless one of the system's CAs has signed the gateway's certificate.
                    maxLength: 253
                    pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                    type: string
                  url:
                    description: URL is the address of the peer's gateway, such as
                      https://capacity.example.com:8443.
                    maxLength: 1024
                    pattern: ^https://[^@?#\s/]+(/[^?#\s]*)?$
                    type: string
                required:
                - secretName
                - url
                type: object
            type: object
            x-kubernetes-validations:
            - message: give buyer, seller or both
              rule: has(self.buyer) || has(self.seller)
          status:
            description: Status is written by Bindery.
            properties:
              conditions:
                description: Conditions has the condition Ready.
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
