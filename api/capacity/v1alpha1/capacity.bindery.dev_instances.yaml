---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.21.0
  name: instances.capacity.bindery.dev
spec:
  group: capacity.bindery.dev
  names:
    categories:
    - capacity
    kind: Instance
    listKind: InstanceList
    plural: instances
    singular: instance
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.offering
      name: Offering
      type: string
    - jsonPath: .spec.draining
      name: Draining
      type: boolean
    - jsonPath: .status.holder.buyer.path
      name: Tenant
      type: string
    - jsonPath: .status.holder.buyer.peer
      name: Peer
      type: string
    - jsonPath: .status.node.name
      name: Node
      type: string
    - jsonPath: .status.releasedAt
      name: Released
      type: date
    - jsonPath: .status.holder.transaction
      name: Transaction
      priority: 1
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          Instance is the ledger's record of one thing that can be sold. Bindery writes it.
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
            description: Spec is its entry in the inventory file.
            properties:
              cleanedAt:
                description: CleanedAt is when the instance was last cleaned for the
                  next buyer.
                format: date-time
                type: string
              draining:
                description: Draining keeps the instance from being sold, and cordons
                  its Node.
                type: boolean
              externalIP:
                description: ExternalIP is the address of its Node from outside the
                  cluster.
                maxLength: 45
                type: string
              id:
                description: ID identifies the instance in the inventory file and
                  in contracts.
                maxLength: 128
                minLength: 1
                type: string
              internalIP:
                description: 'InternalIP is the address of its Node inside the cluster.
                  Default: the kubelet''s --node-ip.'
                maxLength: 45
                type: string
              nodeName:
                description: 'NodeName is the name of its Node. Default: the ID.'
                maxLength: 253
                type: string
              offering:
                description: Offering is the name of its Offering.
                maxLength: 63
                pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                type: string
              providerID:
                description: 'ProviderID is the spec.providerID of its Node. Default:
                  bindery://<ID>.'
                maxLength: 253
                type: string
              removed:
                description: Removed is set once the instance is no longer in the
                  inventory file. The object stays while it has a holder.
                type: boolean
            required:
            - id
            - offering
            type: object
          status:
            description: Status is written by Bindery.
            properties:
              holder:
                description: Holder is the Transaction that has the instance, or that
                  had it until releasedAt.
                properties:
                  attempt:
                    description: Attempt is the Transaction's status.attempt at the
                      time of the claim.
                    format: int32
                    minimum: 0
                    type: integer
                  buyer:
                    description: Buyer is the Transaction's spec.buyer.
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
                  nonce:
                    description: Nonce is the Transaction's spec.nonce.
                    maxLength: 64
                    type: string
                  transaction:
                    description: Transaction is the name of the Transaction.
                    maxLength: 253
                    type: string
                required:
                - buyer
                - nonce
                - transaction
                type: object
              node:
                description: Node is the Node that Bindery has adopted for the instance.
                properties:
                  cluster:
                    description: Cluster is the name of the TenantCluster.
                    maxLength: 63
                    type: string
                  name:
                    description: Name is the name of the Node.
                    maxLength: 253
                    type: string
                  providerID:
                    description: ProviderID is the provider ID that Bindery gave the
                      Node. Bindery does not touch a Node that has another.
                    maxLength: 253
                    type: string
                required:
                - cluster
                - name
                - providerID
                type: object
              releasedAt:
                description: |-
                  ReleasedAt is when the holder gave the instance up.
                  It stays set while the instance waits for its Node to be deleted, or for cleaning.
                format: date-time
                type: string
              used:
                description: Used is set on a released instance that was purchased,
                  and not only held. It may then need cleaning.
                type: boolean
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources: {}
