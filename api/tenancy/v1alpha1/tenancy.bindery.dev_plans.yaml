---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.21.0
  name: plans.tenancy.bindery.dev
spec:
  group: tenancy.bindery.dev
  names:
    kind: Plan
    listKind: PlanList
    plural: plans
    singular: plan
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.workspaceType.name
      name: Type
      type: string
    - jsonPath: .spec.bindings
      name: Bindings
      priority: 1
      type: string
    - jsonPath: .spec.parents
      name: Parents
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: Plan is what a Tenant's workspace is furnished with. Only the
          operator should be able to write it.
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
            description: Spec reaches all its Tenants when it changes.
            properties:
              bindings:
                description: Bindings are the APIExports that each workspace binds.
                items:
                  description: Binding names an APIExport.
                  properties:
                    acceptClaims:
                      description: AcceptClaims accepts all that it claims, now and
                        later. Otherwise that is left to the team.
                      type: boolean
                    export:
                      description: Export is its name, and that of the APIBinding.
                      maxLength: 253
                      pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                      type: string
                    path:
                      description: Path is the workspace that has it.
                      maxLength: 1024
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(:[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                      type: string
                  required:
                  - export
                  - path
                  type: object
                maxItems: 64
                type: array
                x-kubernetes-list-map-keys:
                - export
                x-kubernetes-list-type: map
              namespaces:
                description: Namespaces are made in each workspace. One that is dropped
                  from the list stays.
                items:
                  description: Namespace is one in each workspace.
                  properties:
                    labels:
                      additionalProperties:
                        type: string
                      description: Labels are set on it. One that is dropped stays.
                      maxProperties: 32
                      type: object
                    name:
                      description: Name is that of the namespace.
                      maxLength: 63
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                      type: string
                    quota:
                      additionalProperties:
                        anyOf:
                        - type: integer
                        - type: string
                        pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                        x-kubernetes-int-or-string: true
                      description: 'Quota limits it, such as count/secrets: 20.'
                      type: object
                  required:
                  - name
                  type: object
                maxItems: 64
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              parents:
                description: |-
                  Parents are patterns of the paths that may use the Plan: * is part of a name, ** any names, and a leading ! excludes.
                  Default: the provider workspace's own parent, and all below that.
                items:
                  maxLength: 1024
                  pattern: ^!?[a-z0-9*-]+(:[a-z0-9*-]+)*$
                  type: string
                maxItems: 64
                type: array
              quota:
                additionalProperties:
                  anyOf:
                  - type: integer
                  - type: string
                  pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                  x-kubernetes-int-or-string: true
                description: 'Quota limits the whole workspace, such as count/configmaps:
                  100.'
                type: object
              removeDroppedBindings:
                description: RemoveDroppedBindings deletes a binding that Bindery
                  has made and the Plan no longer lists, with all the tenant's objects
                  of its kinds.
                type: boolean
              workspaceType:
                description: 'WorkspaceType is that of new workspaces. Default: root:universal.'
                properties:
                  name:
                    description: Name is that of the WorkspaceType.
                    maxLength: 63
                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                    type: string
                  path:
                    default: root
                    description: Path is the workspace that has it.
                    maxLength: 1024
                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(:[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                    type: string
                required:
                - name
                type: object
            type: object
        type: object
    served: true
    storage: true
    subresources: {}
