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
          Blueprint offers an application as a service. Bindery publishes it as an APIExport of the same name.
          Tenants bind that export and create instances, and Bindery creates the Blueprint's resources for each instance.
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
            description: Spec is one version of the application. Every change of it
              needs a new spec.version.
            properties:
              api:
                description: API is the kind that tenants create.
                properties:
                  additionalPrinterColumns:
                    description: |-
                      AdditionalPrinterColumns are shown by "kubectl get" before the built-in columns. One with the name of a built-in
                      column replaces that.
                    items:
                      description: PrinterColumn is a column of "kubectl get", as
                        in a CRD.
                      properties:
                        description:
                          description: Description says what the column shows.
                          maxLength: 1024
                          type: string
                        format:
                          description: Format is an OpenAPI format of the type.
                          maxLength: 63
                          type: string
                        jsonPath:
                          description: JSONPath selects the value in an instance,
                            such as .spec.replicas.
                          maxLength: 1024
                          minLength: 1
                          type: string
                        name:
                          description: Name is the column's heading.
                          maxLength: 63
                          minLength: 1
                          type: string
                        priority:
                          description: Priority above 0 shows the column only with
                            "-o wide".
                          format: int32
                          minimum: 0
                          type: integer
                        type:
                          description: Type is integer, number, string, boolean or
                            date.
                          enum:
                          - integer
                          - number
                          - string
                          - boolean
                          - date
                          type: string
                      required:
                      - jsonPath
                      - name
                      - type
                      type: object
                    maxItems: 32
                    type: array
                  categories:
                    description: Categories are the groups of kinds, such as all,
                      in which kubectl lists this one.
                    items:
                      maxLength: 63
                      type: string
                    maxItems: 16
                    type: array
                  group:
                    description: Group is the API group, such as apps.example.com.
                    maxLength: 253
                    minLength: 1
                    type: string
                  kind:
                    description: Kind is the name of the kind, in CamelCase.
                    maxLength: 63
                    minLength: 1
                    type: string
                  plural:
                    description: 'Plural is the resource name. Default: the kind''s
                      lower-case English plural.'
                    maxLength: 63
                    type: string
                  scale:
                    description: Scale gives instances the scale subresource.
                    properties:
                      labelSelectorPath:
                        description: LabelSelectorPath is a field that has a label
                          selector as a string.
                        maxLength: 1024
                        type: string
                      specReplicasPath:
                        description: SpecReplicasPath is an integer in the spec, such
                          as .spec.replicas.
                        maxLength: 1024
                        minLength: 1
                        type: string
                      statusReplicasPath:
                        description: StatusReplicasPath is a field that the Blueprint's
                          status defines, such as .status.replicas.
                        maxLength: 1024
                        minLength: 1
                        type: string
                    required:
                    - specReplicasPath
                    - statusReplicasPath
                    type: object
                  schema:
                    description: Schema is the OpenAPI schema of an instance's spec.
                      The field name lifecycle is reserved.
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  scope:
                    description: Scope is Namespaced, the default, or Cluster. It
                      cannot be changed later.
                    enum:
                    - Namespaced
                    - Cluster
                    type: string
                  shortNames:
                    description: ShortNames are other names of the kind for kubectl.
                    items:
                      maxLength: 63
                      type: string
                    maxItems: 16
                    type: array
                  simpleSchema:
                    description: SimpleSchema is a short form of Schema, in the syntax
                      of kro. Set one of the two.
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  types:
                    description: Types defines named types for SimpleSchema.
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  version:
                    description: Version is the API version, such as v1.
                    maxLength: 63
                    minLength: 1
                    type: string
                required:
                - group
                - kind
                - version
                type: object
              backend:
                description: |-
                  Backend names the cluster for the resources whose target is Backend.
                  It can be left out if the server has only one backend.
                maxLength: 253
                type: string
              backendNamespace:
                description: |-
                  BackendNamespace is what each namespace in the backend gets before any child. That of the version in service
                  applies to all instances, also to those that pin another version.
                properties:
                  labels:
                    additionalProperties:
                      type: string
                    description: Labels are those of the namespace, such as pod-security.kubernetes.io/enforce.
                    maxProperties: 64
                    type: object
                  objects:
                    description: Objects are templates of the objects that the namespace
                      has once, such as a ResourceQuota or a NetworkPolicy.
                    items:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    maxItems: 16
                    type: array
                type: object
              config:
                description: Config names a ConfigMap in the provider workspace. Expressions
                  read its data as the variable "config".
                properties:
                  name:
                    description: Name is the name of the ConfigMap.
                    maxLength: 253
                    minLength: 1
                    type: string
                  namespace:
                    description: 'Namespace is the namespace of the ConfigMap. Default:
                      the one that --namespace names.'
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
                      description: Blueprint is the name of the required Blueprint.
                      maxLength: 63
                      minLength: 1
                      type: string
                    id:
                      description: ID, if set, is the name of the required instance
                        in expressions. Name must then be set too.
                      maxLength: 63
                      type: string
                    name:
                      description: |-
                        Name is the name of the required instance. It may have expressions that use schema, tenant and config.
                        Default: any instance is accepted.
                      maxLength: 10000
                      type: string
                    version:
                      description: 'Version is a range for the required instance''s
                        installed version, such as ">=1.2.0 <2.0.0". Default: any.'
                      maxLength: 253
                      type: string
                  required:
                  - blueprint
                  type: object
                maxItems: 16
                type: array
              resources:
                description: Resources describe the objects, called children, that
                  Bindery creates for each instance. There may be up to 64.
                items:
                  description: Resource describes one child of each instance, or several
                    if it has ForEach.
                  properties:
                    allowClusterScoped:
                      description: |-
                        AllowClusterScoped is the provider's consent to a cluster-scoped child in a backend, which can affect the whole
                        cluster. The child's name gets a suffix that differs for each tenant.
                      type: boolean
                    externalRef:
                      description: ExternalRef refers to objects that Bindery did
                        not make. They are read and watched, and never written.
                      properties:
                        apiVersion:
                          description: APIVersion is that of the objects.
                          maxLength: 317
                          minLength: 1
                          type: string
                        kind:
                          description: Kind is that of the objects.
                          maxLength: 63
                          minLength: 1
                          type: string
                        metadata:
                          description: Metadata selects the objects. Its values may
                            have expressions.
                          properties:
                            name:
                              description: Name selects one object. The resources
                                that depend on it wait until it exists.
                              maxLength: 10000
                              type: string
                            namespace:
                              description: 'Namespace is one of the tenant''s namespaces.
                                Default: the instance''s.'
                              maxLength: 10000
                              type: string
                            selector:
                              description: Selector selects a list of objects, which
                                may be empty.
                              properties:
                                matchExpressions:
                                  description: matchExpressions is a list of label
                                    selector requirements. The requirements are ANDed.
                                  items:
                                    description: |-
                                      A label selector requirement is a selector that contains values, a key, and an operator that
                                      relates the key and values.
                                    properties:
                                      key:
                                        description: key is the label key that the
                                          selector applies to.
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
                      required:
                      - apiVersion
                      - kind
                      - metadata
                      type: object
                    forEach:
                      description: |-
                        ForEach is a list of loops. Each maps one variable name to an expression that yields a list.
                        One child is created for each combination of items.
                      items:
                        additionalProperties:
                          type: string
                        maxProperties: 1
                        minProperties: 1
                        type: object
                      type: array
                    generate:
                      additionalProperties:
                        description: Generated describes a random string of capital
                          letters and digits.
                        properties:
                          length:
                            description: 'Length is from 16 to 256. Default: 32.'
                            format: int32
                            maximum: 256
                            minimum: 16
                            type: integer
                        type: object
                      description: |-
                        Generate lists the keys of a Secret that get a random value, once.
                        The template reads those values as the variable "generated".
                      type: object
                    id:
                      description: ID is the name of the resource in expressions.
                        Any resource that uses the ID depends on this one.
                      maxLength: 63
                      minLength: 1
                      type: string
                    includeWhen:
                      description: |-
                        IncludeWhen is a list of conditions. Unless all are true, the resource is left out,
                        and so is every resource that depends on it.
                      items:
                        minLength: 1
                        type: string
                      type: array
                    prunable:
                      description: |-
                        Prunable lets Bindery delete a PersistentVolumeClaim, a generated Secret or another Blueprint's instance
                        when it is no longer rendered. By default those are kept, because they hold data.
                      type: boolean
                    readyWhen:
                      description: |-
                        ReadyWhen is a list of conditions that must all be true before the resources that depend on this one are created.
                        They also decide the child's health, in place of kstatus. With ForEach, the variable "each" is one child.
                      items:
                        minLength: 1
                        type: string
                      type: array
                    replaceable:
                      description: |-
                        Replaceable lets Bindery delete the child and create it again when it cannot be changed in place.
                        A child that holds data is never replaced.
                      type: boolean
                    restart:
                      description: Restart says how to restart the child. Its patch
                        must use bindery.restart, so that each request changes the
                        child.
                      properties:
                        doneWhen:
                          description: DoneWhen is a list of conditions that are all
                            true once the change has taken effect. The child is the
                            variable "self".
                          items:
                            minLength: 1
                            type: string
                          type: array
                        patch:
                          description: Patch has the fields to set.
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                      required:
                      - patch
                      type: object
                    stop:
                      description: Stop says how to stop the child. Its patch has
                        no expressions, and is undone when the instance starts again.
                      properties:
                        doneWhen:
                          description: DoneWhen is a list of conditions that are all
                            true once the change has taken effect. The child is the
                            variable "self".
                          items:
                            minLength: 1
                            type: string
                          type: array
                        patch:
                          description: Patch has the fields to set.
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                      required:
                      - patch
                      type: object
                    target:
                      description: Target is Tenant, the default, or Backend.
                      enum:
                      - Tenant
                      - Backend
                      type: string
                    template:
                      description: Template is the object, with ${...} expressions
                        in its values. Set either this or ExternalRef.
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                  required:
                  - id
                  type: object
                maxItems: 64
                type: array
              restarts:
                description: Restarts sets how long a restart may take, and how many
                  past restarts an instance's status lists.
                properties:
                  keepFailed:
                    description: 'KeepFailed is how many failed restarts the status
                      lists. Default: 3.'
                    format: int32
                    maximum: 50
                    minimum: 0
                    type: integer
                  keepSuccessful:
                    description: 'KeepSuccessful is how many successful restarts the
                      status lists. Default: 3.'
                    format: int32
                    maximum: 50
                    minimum: 0
                    type: integer
                  timeoutSeconds:
                    description: 'TimeoutSeconds is how long a restart may take before
                      it counts as failed. Default: 600.'
                    format: int32
                    minimum: 1
                    type: integer
                type: object
              status:
                description: Status defines additional fields of each instance's status.
                  Their values are expressions.
                type: object
                x-kubernetes-preserve-unknown-fields: true
              unknownOnShutdown:
                description: UnknownOnShutdown sets the health of instances to Unknown
                  when a replica stops and no other takes them over.
                type: boolean
              version:
                description: Version is a semantic version, such as 1.0.0. Bindery
                  keeps each version as a BlueprintRevision.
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
              backends:
                description: Backends are all that a version of the Blueprint has
                  named. An instance stays in the one where it was installed.
                items:
                  maxLength: 253
                  type: string
                maxItems: 256
                type: array
                x-kubernetes-list-type: set
              conditions:
                description: Conditions has the condition Ready, which is true if
                  the current spec is in service.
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
                description: ObservedGeneration is the generation that was last reconciled.
                format: int64
                minimum: 0
                type: integer
              version:
                description: 'Version is the version in service: the last one that
                  was accepted. Instances use it unless they pin another.'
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
