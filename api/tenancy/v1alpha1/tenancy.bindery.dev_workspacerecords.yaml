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
          WorkspaceRecord is Bindery's proof that it has created a workspace.
          Bindery deletes a workspace, or issues a token for it, only if it has a record of it.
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
            description: Spec names the workspace. The operator sets only approvedFor.
            properties:
              approvedFor:
                description: ApprovedFor is set by the operator to the UID of a new
                  Tenant that may adopt the retained workspace.
                maxLength: 64
                type: string
              name:
                description: Name is the name of the Tenant and of its Workspace.
                maxLength: 63
                type: string
                x-kubernetes-validations:
                - message: it cannot be changed
                  rule: self == oldSelf
              nonce:
                description: Nonce is a random value in an annotation of the Workspace.
                  It identifies that until its cluster ID is recorded.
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
                description: ParentPath is the path of the workspace that has the
                  Tenant.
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
                description: Bindings lists the APIBindings that Bindery has created,
                  as PATH:EXPORT.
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
                    description: Account is the name of the kubeconfig's ServiceAccount.
                      Each revocation chooses a new, random name.
                    maxLength: 63
                    type: string
                  digest:
                    description: Digest is a SHA-256 over the kubeconfig, the UID
                      of its ServiceAccount, the server's URL and the CA.
                    maxLength: 64
                    type: string
                  expiresAt:
                    description: ExpiresAt is when the token expires.
                    format: date-time
                    type: string
                  renewAt:
                    description: RenewAt is when the token is replaced.
                    format: date-time
                    type: string
                  revoke:
                    description: Revoke is the value that the Tenant's spec.revoke
                      had when the ServiceAccount was chosen.
                    maxLength: 128
                    type: string
                type: object
              deletionPolicy:
                description: DeletionPolicy is the policy that the Tenant had when
                  it was deleted.
                enum:
                - Retain
                - Delete
                type: string
              provisioned:
                description: Provisioned is set once the workspace has been completely
                  set up for the first time.
                type: boolean
              state:
                description: State says whether the workspace has a Tenant.
                enum:
                - Attached
                - Ending
                - Retained
                type: string
              tenant:
                description: Tenant is the UID of the workspace's current or last
                  Tenant.
                maxLength: 64
                type: string
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources: {}
