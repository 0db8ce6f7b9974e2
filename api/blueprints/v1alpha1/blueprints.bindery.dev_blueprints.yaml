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
    - jsonPath: .status.rollout.phase
      name: Rollout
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
            description: |-
              Spec is one version of the application. Every change of it needs a new spec.version, except one of
              rollout, placement or limits.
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
                  It can be left out if the server has only one backend, or if Placement is set.
                maxLength: 253
                type: string
              backendNamespace:
                description: |-
                  BackendNamespace is what each namespace in the backend gets before any child. A tenant cannot escape
                  a new one by pinning another version.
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
              irreversible:
                description: |-
                  Irreversible says that there is no way back from this version, as after a migration of data. No rollout then takes
                  an instance from this or a later version to an earlier one.
                type: boolean
              limits:
                description: Limits say how many instances a tenant may have.
                properties:
                  exceptions:
                    description: Exceptions give some workspaces another limit. The
                      first that matches a workspace counts.
                    items:
                      description: LimitException is the limit of some workspaces.
                      properties:
                        instancesPerTenant:
                          description: InstancesPerTenant is the limit of each of
                            them.
                          format: int32
                          maximum: 10000
                          minimum: 0
                          type: integer
                        workspaces:
                          description: Workspaces are patterns of paths, such as root:acme:**,
                            or cluster IDs.
                          items:
                            maxLength: 253
                            type: string
                          maxItems: 64
                          minItems: 1
                          type: array
                      required:
                      - instancesPerTenant
                      - workspaces
                      type: object
                    maxItems: 256
                    type: array
                  instancesPerTenant:
                    description: 'InstancesPerTenant is the most instances that are
                      installed for one workspace. Default: no limit.'
                    format: int32
                    maximum: 10000
                    minimum: 0
                    type: integer
                type: object
              placement:
                description: Placement chooses a backend for each instance, in place
                  of Backend. Its expressions can use schema and tenant.
                properties:
                  selector:
                    description: 'Selector matches the labels of backends. Its values
                      may have expressions. Default: all backends.'
                    properties:
                      matchExpressions:
                        description: matchExpressions is a list of label selector
                          requirements. The requirements are ANDed.
                        items:
                          description: |-
                            A label selector requirement is a selector that contains values, a key, and an operator that
                            relates the key and values.
                          properties:
                            key:
                              description: key is the label key that the selector
                                applies to.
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
              rollout:
                description: Rollout brings a new version, or a change of the config,
                  to the tenants in waves. Without it, all get it at once.
                properties:
                  maxConcurrent:
                    anyOf:
                    - type: integer
                    - type: string
                    description: |-
                      MaxConcurrent is the most instances that are upgrading at once: a number, or a share of the wave such as 20%.
                      A share is rounded down, but not below 1. Default: 100%.
                    pattern: ^(100|[1-9]?[0-9])%$
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: use a number from 0 to a billion
                      rule: type(self) == string || (self >= 0 && self <= 1000000000)
                  maxFailures:
                    anyOf:
                    - type: integer
                    - type: string
                    description: 'MaxFailures is the most instances of a wave that
                      may fail, in the same form. Default: 0.'
                    pattern: ^(100|[1-9]?[0-9])%$
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: use a number from 0 to a billion
                      rule: type(self) == string || (self >= 0 && self <= 1000000000)
                  onFailure:
                    description: 'OnFailure is what happens after more failures than
                      MaxFailures. Default: Halt.'
                    enum:
                    - Halt
                    - Rollback
                    type: string
                  progressDeadline:
                    description: 'ProgressDeadline is how long an instance may take
                      to become Healthy before it counts as failed. Default: 10m.'
                    maxLength: 32
                    pattern: ^([0-9]{1,5}(\.[0-9]+)?(ms|s|m|h))+$
                    type: string
                  waves:
                    description: |-
                      Waves are upgraded one after the other. A tenant is in the first that takes it, and the last takes all who are left.
                      Default: one wave.
                    items:
                      description: Wave is a group of tenants. If it has both Workspaces
                        and Percent, it takes those that both select.
                      properties:
                        approval:
                          description: Approval makes the wave wait for "bindery rollout
                            approve" before it starts.
                          type: boolean
                        name:
                          description: Name identifies the wave in the status.
                          maxLength: 63
                          pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                          type: string
                        percent:
                          description: Percent takes a share of all tenants, by a
                            hash of their cluster IDs. A larger share includes each
                            smaller one.
                          format: int32
                          maximum: 100
                          minimum: 1
                          type: integer
                        soak:
                          description: Soak is how long the rollout waits after the
                            wave's last instance has been upgraded.
                          maxLength: 32
                          pattern: ^([0-9]{1,5}(\.[0-9]+)?(ms|s|m|h))+$
                          type: string
                        workspaces:
                          description: Workspaces are patterns of paths, such as root:internal:**,
                            or cluster IDs.
                          items:
                            maxLength: 253
                            type: string
                          maxItems: 64
                          type: array
                      required:
                      - name
                      type: object
                    maxItems: 16
                    type: array
                    x-kubernetes-list-map-keys:
                    - name
                    x-kubernetes-list-type: map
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
              instances:
                description: Instances counts the instances by what their own status
                  says.
                items:
                  description: InstanceCount is the number of instances that have
                    one version and one health.
                  properties:
                    count:
                      description: Count is the number of instances.
                      format: int32
                      minimum: 0
                      type: integer
                    health:
                      description: Health is Healthy, Progressing, Degraded, Stopped
                        or Unknown.
                      maxLength: 63
                      type: string
                    version:
                      description: Version is the installed one. It is empty for instances
                        that have none, or one that the Blueprint does not have.
                      maxLength: 63
                      type: string
                  required:
                  - count
                  - health
                  type: object
                maxItems: 128
                type: array
              limits:
                description: Limits are those in service. They are empty once spec.limits
                  has been removed.
                properties:
                  exceptions:
                    description: Exceptions give some workspaces another limit. The
                      first that matches a workspace counts.
                    items:
                      description: LimitException is the limit of some workspaces.
                      properties:
                        instancesPerTenant:
                          description: InstancesPerTenant is the limit of each of
                            them.
                          format: int32
                          maximum: 10000
                          minimum: 0
                          type: integer
                        workspaces:
                          description: Workspaces are patterns of paths, such as root:acme:**,
                            or cluster IDs.
                          items:
                            maxLength: 253
                            type: string
                          maxItems: 64
                          minItems: 1
                          type: array
                      required:
                      - instancesPerTenant
                      - workspaces
                      type: object
                    maxItems: 256
                    type: array
                  instancesPerTenant:
                    description: 'InstancesPerTenant is the most instances that are
                      installed for one workspace. Default: no limit.'
                    format: int32
                    maximum: 10000
                    minimum: 0
                    type: integer
                type: object
              observedGeneration:
                description: ObservedGeneration is the generation that was last reconciled.
                format: int64
                minimum: 0
                type: integer
              placement:
                description: Placement is the one in service. Once spec.placement
                  has been removed, it selects the backend that the spec names.
                properties:
                  selector:
                    description: 'Selector matches the labels of backends. Its values
                      may have expressions. Default: all backends.'
                    properties:
                      matchExpressions:
                        description: matchExpressions is a list of label selector
                          requirements. The requirements are ANDed.
                        items:
                          description: |-
                            A label selector requirement is a selector that contains values, a key, and an operator that
                            relates the key and values.
                          properties:
                            key:
                              description: key is the label key that the selector
                                applies to.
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
              rollout:
                description: Rollout is the progress of the latest rollout. It is
                  there while spec.rollout is.
                properties:
                  excluded:
                    description: Excluded counts the instances that neither block
                      nor fail their waves, by the reason for that.
                    properties:
                      broken:
                        description: Broken ones have the new release, but are not
                          Healthy for a reason that came before it, or from their
                          tenant.
                        format: int32
                        minimum: 0
                        type: integer
                      irreversible:
                        description: Irreversible ones have a version from which there
                          is no way back.
                        format: int32
                        minimum: 0
                        type: integer
                      paused:
                        description: Paused ones have spec.lifecycle.paused.
                        format: int32
                        minimum: 0
                        type: integer
                      pinned:
                        description: Pinned ones stay at a version of their own.
                        format: int32
                        minimum: 0
                        type: integer
                      skipped:
                        description: Skipped ones belong to a tenant that "bindery
                          rollout skip" has named.
                        format: int32
                        minimum: 0
                        type: integer
                      stopped:
                        description: Stopped ones have spec.lifecycle.stopped.
                        format: int32
                        minimum: 0
                        type: integer
                      unreachable:
                        description: Unreachable ones are in a backend that is down.
                        format: int32
                        minimum: 0
                        type: integer
                    type: object
                  failures:
                    description: Failures names up to ten instances that have failed.
                    items:
                      description: RolloutInstance names an instance, and says what
                        is wrong with it.
                      properties:
                        cluster:
                          description: Cluster is the ID of that workspace.
                          maxLength: 63
                          type: string
                        message:
                          description: Message is what Bindery has last seen of it.
                          maxLength: 512
                          type: string
                        name:
                          description: Name is the instance's.
                          maxLength: 253
                          type: string
                        namespace:
                          description: Namespace is the instance's.
                          maxLength: 63
                          type: string
                        workspace:
                          description: Workspace is the path of the instance's workspace.
                          maxLength: 253
                          type: string
                      required:
                      - cluster
                      - name
                      - workspace
                      type: object
                    maxItems: 10
                    type: array
                  firstID:
                    description: FirstID is the time at which spec.rollout was added,
                      in the same form. Older records of instances are ignored.
                    format: int64
                    minimum: 0
                    type: integer
                  from:
                    description: From is the release that all instances had before.
                    properties:
                      config:
                        description: Config is a hash of the data in the ConfigMap
                          that spec.config names.
                        maxLength: 63
                        type: string
                      version:
                        description: Version is that of the Blueprint.
                        maxLength: 63
                        type: string
                    required:
                    - version
                    type: object
                  fromID:
                    description: FromID is that of the rollout which has led to From.
                      A rollback leaves alone the instances that were skipped in it.
                    format: int64
                    minimum: 0
                    type: integer
                  id:
                    description: ID identifies the rollout. It is the time of its
                      start, in milliseconds since 1970.
                    format: int64
                    minimum: 0
                    type: integer
                  message:
                    description: Message says what the rollout waits for, or why it
                      has ended.
                    maxLength: 1024
                    type: string
                  phase:
                    description: Phase is the state of the rollout.
                    enum:
                    - Progressing
                    - AwaitingApproval
                    - Paused
                    - Halted
                    - RolledBack
                    - Complete
                    type: string
                  resumes:
                    description: Resumes counts the requests to resume that have been
                      acted on.
                    format: int32
                    minimum: 0
                    type: integer
                  to:
                    description: To is the release that they get.
                    properties:
                      config:
                        description: Config is a hash of the data in the ConfigMap
                          that spec.config names.
                        maxLength: 63
                        type: string
                      version:
                        description: Version is that of the Blueprint.
                        maxLength: 63
                        type: string
                    required:
                    - version
                    type: object
                  waitingFor:
                    description: WaitingFor names up to five instances that have the
                      new release and are not Healthy.
                    items:
                      description: RolloutInstance names an instance, and says what
                        is wrong with it.
                      properties:
                        cluster:
                          description: Cluster is the ID of that workspace.
                          maxLength: 63
                          type: string
                        message:
                          description: Message is what Bindery has last seen of it.
                          maxLength: 512
                          type: string
                        name:
                          description: Name is the instance's.
                          maxLength: 253
                          type: string
                        namespace:
                          description: Namespace is the instance's.
                          maxLength: 63
                          type: string
                        workspace:
                          description: Workspace is the path of the instance's workspace.
                          maxLength: 253
                          type: string
                      required:
                      - cluster
                      - name
                      - workspace
                      type: object
                    maxItems: 5
                    type: array
                  wave:
                    description: Wave is the name of the wave that the rollout has
                      reached.
                    maxLength: 63
                    type: string
                  waves:
                    description: Waves has the progress of each wave.
                    items:
                      description: WaveStatus is the progress of one wave. Its other
                        counts add up to Instances.
                      properties:
                        completedAt:
                          description: CompletedAt is when the rollout went on from
                            it.
                          format: date-time
                          type: string
                        excluded:
                          description: Excluded counts those that neither block nor
                            fail the wave.
                          format: int32
                          minimum: 0
                          type: integer
                        failed:
                          description: Failed counts those that are Degraded with
                            it, or have missed the progress deadline.
                          format: int32
                          minimum: 0
                          type: integer
                        instances:
                          description: Instances counts all instances of its tenants.
                          format: int32
                          minimum: 0
                          type: integer
                        name:
                          description: Name is that of the wave.
                          maxLength: 63
                          type: string
                        pending:
                          description: Pending counts those that wait for their turn.
                          format: int32
                          minimum: 0
                          type: integer
                        relapsed:
                          description: Relapsed counts those that were Healthy with
                            it, and no longer are. They fail at the progress deadline.
                          format: int32
                          minimum: 0
                          type: integer
                        startedAt:
                          description: StartedAt is when its first instance could
                            be upgraded.
                          format: date-time
                          type: string
                        updated:
                          description: Updated counts those that are Healthy with
                            the new release.
                          format: int32
                          minimum: 0
                          type: integer
                        upgradedAt:
                          description: UpgradedAt is when its last instance had been
                            upgraded. Its soak begins then.
                          format: date-time
                          type: string
                        upgrading:
                          description: Upgrading counts those that have the new release,
                            and have yet to become Healthy.
                          format: int32
                          minimum: 0
                          type: integer
                      required:
                      - name
                      type: object
                    maxItems: 16
                    type: array
                required:
                - firstID
                - from
                - id
                - phase
                - to
                type: object
              version:
                description: |-
                  Version is the version in service: the last one that was accepted. Instances use it unless they pin another,
                  or a rollout has yet to reach them.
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
