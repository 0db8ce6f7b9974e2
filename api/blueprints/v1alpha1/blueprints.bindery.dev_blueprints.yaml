---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.21.0
  name: blueprints.blueprints.bindery.dev
spec:
  group: blueprints.bindery.dev
  names:
    kind: Blueprint
    listKind: BlueprintList
    plural: blueprints
    singular: blueprint
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.api.kind
      name: Kind
      type: string
    - jsonPath: .status.version
      name: In service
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
        description: |-
          Blueprint is published as an APIExport of the same name. Tenants that bind it create instances,
          and each instance gets the Blueprint's resources.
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
            description: Spec is one version of the application. To change it, change
              its version too.
            properties:
              api:
                description: API is the kind that tenants create.
                properties:
                  group:
                    description: Group is its API group, such as apps.example.com.
                    maxLength: 253
                    minLength: 1
                    type: string
                  kind:
                    description: Kind is its name in CamelCase.
                    maxLength: 63
                    minLength: 1
                    type: string
                  plural:
                    description: 'Plural is its resource. Default: the kind''s lower-case
                      English plural.'
                    maxLength: 63
                    type: string
                  schema:
                    description: Schema is the OpenAPI schema of an instance's spec.
                      The field lifecycle is Bindery's.
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  version:
                    description: Version is its API version, such as v1.
                    maxLength: 63
                    minLength: 1
                    type: string
                required:
                - group
                - kind
                - version
                type: object
              backend:
                description: 'Backend names the cluster of the resources whose target
                  is Backend. Default: the only one.'
                maxLength: 253
                type: string
              config:
                description: Config names the ConfigMap, in the provider workspace,
                  whose data is "config" in expressions.
                properties:
                  name:
                    description: Name is its name.
                    maxLength: 253
                    minLength: 1
                    type: string
                  namespace:
                    description: Namespace is by default Bindery's own, which is that
                      of --namespace.
                    maxLength: 63
                    type: string
                required:
                - name
                type: object
              requires:
                description: Requires lists instances of other Blueprints that each
                  instance waits for.
                items:
                  description: Requirement asks for a ready instance of another Blueprint,
                    in the same workspace and namespace.
                  properties:
                    blueprint:
                      description: Blueprint is the name of the other one.
                      maxLength: 63
                      minLength: 1
                      type: string
                    id:
                      description: ID, if set, is its name in expressions. It needs
                        Name.
                      maxLength: 63
                      type: string
                    name:
                      description: 'Name is that of the instance, and may have expressions
                        over schema, tenant and config. Default: any will do.'
                      maxLength: 10000
                      type: string
                    version:
                      description: 'Version is a range for its installed version,
                        such as ">=1.2.0 <2.0.0". Default: any.'
                      maxLength: 253
                      type: string
                  required:
                  - blueprint
                  type: object
                maxItems: 16
                type: array
              resources:
                description: Resources are the children of each instance, 64 at most.
                items:
                  description: Resource is one child of each instance, or with ForEach
                    several.
                  properties:
                    forEach:
                      description: ForEach has entries of one variable and an expression
                        for a list. There is a child for each combination.
                      items:
                        additionalProperties:
                          type: string
                        maxProperties: 1
                        minProperties: 1
                        type: object
                      type: array
                    generate:
                      additionalProperties:
                        description: Generated is a random text of letters and digits.
                        properties:
                          length:
                            description: 'Length is from 16 to 256. Default: 32.'
                            format: int32
                            maximum: 256
                            minimum: 16
                            type: integer
                        type: object
                      description: Generate has, for a Secret, the keys that get a
                        random value once. Its template has them as "generated".
                      type: object
                    id:
                      description: ID is its name in expressions. To name it there
                        is to depend on it.
                      maxLength: 63
                      minLength: 1
                      type: string
                    includeWhen:
                      description: IncludeWhen are expressions that must all be true,
                        or it is left out with all that depends on it.
                      items:
                        minLength: 1
                        type: string
                      type: array
                    prunable:
                      description: Prunable lets a PersistentVolumeClaim, a generated
                        Secret or another Blueprint's instance be deleted when it
                        is no longer rendered.
                      type: boolean
                    readyWhen:
                      description: |-
                        ReadyWhen are expressions that must all be true before what depends on it is made. They also
                        decide its health, in place of kstatus. With ForEach, "each" is one of its objects.
                      items:
                        minLength: 1
                        type: string
                      type: array
                    target:
                      description: Target is Tenant, the default, or Backend.
                      enum:
                      - Tenant
                      - Backend
                      type: string
                    template:
                      description: Template is the object, with ${...} expressions
                        in its values.
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                  required:
                  - id
                  - template
                  type: object
                maxItems: 64
                type: array
              restarts:
                description: Restarts says how long a restart may take, and how many
                  an instance's status keeps.
                properties:
                  keepFailed:
                    description: 'KeepFailed is how many failed ones are kept. Default:
                      3.'
                    format: int32
                    maximum: 50
                    minimum: 0
                    type: integer
                  keepSuccessful:
                    description: 'KeepSuccessful is how many successful ones are kept.
                      Default: 3.'
                    format: int32
                    maximum: 50
                    minimum: 0
                    type: integer
                  timeoutSeconds:
                    description: 'TimeoutSeconds is when one that has not finished
                      has failed. Default: 600.'
                    format: int32
                    minimum: 1
                    type: integer
                type: object
              status:
                description: Status has the fields of an instance's status, with expressions
                  as their values.
                type: object
                x-kubernetes-preserve-unknown-fields: true
              unknownOnShutdown:
                description: UnknownOnShutdown sets the health of instances to Unknown
                  when a replica stops and no other takes them over.
                type: boolean
              version:
                description: Version is a semantic version, such as 1.0.0. Each is
                  kept as a BlueprintRevision.
                maxLength: 63
                minLength: 1
                type: string
            required:
            - api
            - version
            type: object
          status:
            description: Status says which version is in service.
            properties:
              conditions:
                description: Conditions has Ready, which is true if the spec is in
                  service.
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
              observedGeneration:
                description: ObservedGeneration is the generation that was last looked
                  at.
                format: int64
                minimum: 0
                type: integer
              version:
                description: Version is the last that was accepted, which instances
                  follow unless they pin another.
                maxLength: 63
                type: string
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
