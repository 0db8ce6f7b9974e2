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
    - jsonPath: .spec.removeDroppedBindings
      name: Removes dropped bindings
      priority: 1
      type: boolean
    - jsonPath: .spec.parents
      name: Parents
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          Plan lists the APIBindings, namespaces and quotas that a Tenant's workspace gets.
          Only the operator should be able to write it.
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
            description: Spec is applied to all Tenants that use the Plan, also when
              it changes.
            properties:
              bindings:
                description: Bindings are the APIExports that each workspace binds.
                items:
                  description: Binding names an APIExport.
                  properties:
                    acceptClaims:
                      description: |-
                        AcceptClaims accepts all permission claims of the export, including those that are added later.
                        Otherwise the team decides on them.
                      type: boolean
                    export:
                      description: Export is the name of the APIExport. The APIBinding
                        gets the same name.
                      maxLength: 253
                      pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                      type: string
                    path:
                      description: Path is the path of the workspace that has the
                        APIExport.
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
                description: Namespaces are created in each workspace. A namespace
                  that is removed from this list is not deleted.
                items:
                  description: Namespace describes a namespace that each workspace
                    gets.
                  properties:
                    labels:
                      additionalProperties:
                        type: string
                      description: Labels are set on the namespace. A label that is
                        removed from the Plan stays on the namespace.
                      maxProperties: 32
                      type: object
                    name:
                      description: Name is the name of the namespace.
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
                      description: 'Quota has limits for the namespace, such as count/secrets:
                        20.'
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
                  Parents are patterns for the paths of the workspaces whose Tenants may use the Plan.
                  A * matches within one name, ** matches across names, and a leading ! excludes. A single name is a cluster ID.
                  Default: the parent of the provider workspace, and every workspace below it.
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
                description: 'Quota has limits for the whole workspace, such as count/configmaps:
                  100.'
                type: object
              removeDroppedBindings:
                description: |-
                  RemoveDroppedBindings deletes an APIBinding that Bindery has created and that the Plan no longer lists.
                  That also deletes all of the team's objects of the export's kinds.
                type: boolean
              workspaceType:
                description: 'WorkspaceType is the type of new workspaces. Default:
                  root:universal.'
                properties:
                  name:
                    description: Name is the name of the WorkspaceType.
                    maxLength: 63
                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                    type: string
                  path:
                    default: root
                    description: Path is the path of the workspace that has the WorkspaceType.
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
