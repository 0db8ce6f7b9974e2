---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.21.0
  name: tenants.tenancy.bindery.dev
spec:
  group: tenancy.bindery.dev
  names:
    kind: Tenant
    listKind: TenantList
    plural: tenants
    singular: tenant
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.plan
      name: Plan
      type: string
    - jsonPath: .status.phase
      name: Phase
      type: string
    - jsonPath: .status.path
      name: Path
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
        description: |-
          Tenant asks for a workspace for a team. Bindery creates a child workspace with the Tenant's name,
          sets it up as a Plan says, and writes a kubeconfig for it into a Secret.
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
            description: Spec can be changed at any time.
            properties:
              admins:
                description: Admins get the ClusterRole cluster-admin in the workspace.
                properties:
                  groups:
                    description: Groups are group names.
                    items:
                      maxLength: 253
                      minLength: 1
                      type: string
                    maxItems: 100
                    type: array
                    x-kubernetes-list-type: set
                  users:
                    description: Users are user names.
                    items:
                      maxLength: 253
                      minLength: 1
                      type: string
                    maxItems: 100
                    type: array
                    x-kubernetes-list-type: set
                type: object
              deletionPolicy:
                default: Retain
                description: DeletionPolicy says what becomes of the workspace when
                  the Tenant is deleted, also by unbinding.
                enum:
                - Retain
                - Delete
                type: string
              plan:
                description: Plan is the name of one of the provider's Plans.
                maxLength: 253
                pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                type: string
              revoke:
                description: Revoke is any text, such as the date. Each new value
                  revokes all tokens of the kubeconfig, and issues a new one.
                maxLength: 128
                type: string
            required:
            - plan
            type: object
          status:
            description: Status is written by Bindery.
            properties:
              cluster:
                description: Cluster is the cluster ID of the workspace.
                maxLength: 63
                type: string
              conditions:
                description: |-
                  Conditions has Ready, Provisioned and FollowsPlan. Provisioned is true once the workspace has been set up.
                  FollowsPlan is false while the workspace keeps a binding or a type from an earlier Plan.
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
              kubeconfigSecretRef:
                description: |-
                  KubeconfigSecretRef names a Secret in the same workspace as the Tenant.
                  Its key kubeconfig has a kubeconfig for the new workspace.
                properties:
                  name:
                    description: Name is the name of the Secret.
                    maxLength: 253
                    type: string
                  namespace:
                    description: Namespace is the namespace of the Secret.
                    maxLength: 63
                    type: string
                required:
                - name
                - namespace
                type: object
              path:
                description: Path is the path of the workspace.
                maxLength: 1100
                type: string
              phase:
                description: Phase is Pending, Provisioning, Ready, Failed or Terminating.
                enum:
                - Pending
                - Provisioning
                - Ready
                - Failed
                - Terminating
                type: string
              revoked:
                description: Revoked is the last spec.revoke that has been carried
                  out.
                maxLength: 128
                type: string
              tokenExpiresAt:
                description: TokenExpiresAt is when the kubeconfig's token expires.
                  Bindery replaces the token after half of its lifetime.
                format: date-time
                type: string
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
