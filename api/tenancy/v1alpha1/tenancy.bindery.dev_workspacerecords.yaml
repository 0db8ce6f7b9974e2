---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.21.0
  name: workspacerecords.tenancy.bindery.dev
spec:
  group: tenancy.bindery.dev
  names:
    kind: WorkspaceRecord
    listKind: WorkspaceRecordList
    plural: workspacerecords
    singular: workspacerecord
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.parentPath
      name: Parent
      type: string
    - jsonPath: .spec.name
      name: Workspace
      type: string
    - jsonPath: .status.cluster
      name: Cluster
      type: string
    - jsonPath: .status.state
      name: State
      type: string
    - jsonPath: .status.deletionPolicy
      name: Policy
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          WorkspaceRecord is Bindery's own evidence that it has made a workspace. Nothing is deleted, and no token issued, without one.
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
            description: Spec names the workspace. The operator sets only approvedFor.
            properties:
              approvedFor:
                description: ApprovedFor is the UID of a new Tenant that may have
                  the retained workspace.
                maxLength: 64
                type: string
              name:
                description: Name is that of the Tenant and of its Workspace.
                maxLength: 63
                type: string
                x-kubernetes-validations:
                - message: it cannot be changed
                  rule: self == oldSelf
              nonce:
                description: Nonce marks the Workspace from its creation until its
                  cluster ID is recorded.
                maxLength: 64
                type: string
                x-kubernetes-validations:
                - message: it cannot be changed
                  rule: self == oldSelf
              parent:
                description: Parent is the cluster ID of the workspace that has the
                  Tenant.
                maxLength: 63
                type: string
                x-kubernetes-validations:
                - message: it cannot be changed
                  rule: self == oldSelf
              parentPath:
                description: ParentPath is its path.
                maxLength: 1024
                type: string
            required:
            - name
            - nonce
            - parent
            - parentPath
            type: object
          status:
            description: Status is written by Bindery.
            properties:
              bindings:
                description: Bindings are those that Bindery has made, as PATH:EXPORT.
                items:
                  maxLength: 1280
                  type: string
                type: array
              cluster:
                description: Cluster is the cluster ID of the workspace, once that
                  is ready.
                maxLength: 63
                type: string
              credentials:
                description: Credentials describe the kubeconfig.
                properties:
                  account:
                    description: Account is the name of its ServiceAccount. Each revocation
                      chooses another, at random.
                    maxLength: 63
                    type: string
                  digest:
                    description: Digest is a SHA-256 over the kubeconfig, the UID
                      of its ServiceAccount and the settings.
                    maxLength: 64
                    type: string
                  expiresAt:
                    description: ExpiresAt is when it ends.
                    format: date-time
                    type: string
                  renewAt:
                    description: RenewAt is when the token is replaced.
                    format: date-time
                    type: string
                  revoke:
                    description: Revoke is the Tenant's spec.revoke when that was
                      chosen.
                    maxLength: 128
                    type: string
                type: object
              deletionPolicy:
                description: DeletionPolicy is what the Tenant had when it was deleted.
                enum:
                - Retain
                - Delete
                type: string
              provisioned:
                description: Provisioned says that it has been complete.
                type: boolean
              state:
                description: State says whether it has a Tenant.
                enum:
                - Attached
                - Ending
                - Retained
                type: string
              tenant:
                description: Tenant is the UID of that Tenant, or of the last.
                maxLength: 64
                type: string
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources: {}
