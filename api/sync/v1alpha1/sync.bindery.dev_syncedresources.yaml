---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.21.0
  name: syncedresources.sync.bindery.dev
spec:
  group: sync.bindery.dev
  names:
    kind: SyncedResource
    listKind: SyncedResourceList
    plural: syncedresources
    singular: syncedresource
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.export
      name: Export
      type: string
    - jsonPath: .spec.source.kind
      name: Source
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
          SyncedResource offers tenants a kind that an operator serves in a backend. Bindery copies each tenant's objects into
          the backend, and their status back.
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
            description: Spec says which kind is offered, and how.
            properties:
              allowAnnotations:
                description: AllowAnnotations is like AllowLabels, for annotations.
                items:
                  maxLength: 317
                  type: string
                maxItems: 64
                type: array
              allowLabels:
                description: 'AllowLabels lists the keys of the labels that are copied.
                  A key may end in *. Default: none.'
                items:
                  maxLength: 317
                  type: string
                maxItems: 64
                type: array
              backend:
                description: Backend names the cluster in which the operator runs.
                  It can be left out if the server has only one backend.
                maxLength: 253
                type: string
              export:
                description: Export is the name of the APIExport, which several SyncedResources
                  may share.
                maxLength: 63
                pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                type: string
              hide:
                description: Hide lists fields, such as spec.issuerRef, that are left
                  out of the tenants' schema and never copied either way.
                items:
                  maxLength: 512
                  type: string
                maxItems: 128
                type: array
              limits:
                description: Limits say how many objects a tenant may have.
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
                description: |-
                  Placement chooses a backend for each object. Its expressions can use object and tenant. Backend then only says where
                  the CRD is read, and defaults to the first backend that the selector can match.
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
              projection:
                description: Projection gives the kind other names for tenants.
                properties:
                  group:
                    description: Group is the API group.
                    maxLength: 253
                    type: string
                  kind:
                    description: Kind is the name of the kind.
                    maxLength: 63
                    type: string
                  plural:
                    description: Plural is the resource name. If Kind is set, it defaults
                      to the lower-case English plural of that.
                    maxLength: 63
                    type: string
                type: object
              related:
                description: Related lists the objects that travel with each object.
                items:
                  description: Related selects objects that travel with an object.
                    Set either Name or Selector. Their values may have expressions.
                  properties:
                    apiVersion:
                      description: APIVersion is that of the objects.
                      maxLength: 317
                      minLength: 1
                      type: string
                    from:
                      description: From is Backend for what the operator makes, and
                        Tenant for what it reads.
                      enum:
                      - Tenant
                      - Backend
                      type: string
                    kind:
                      description: Kind is that of the objects.
                      maxLength: 63
                      minLength: 1
                      type: string
                    name:
                      description: Name selects one object. If an expression in it
                        reads a field that is not set, it selects none.
                      maxLength: 10000
                      type: string
                    namespace:
                      description: 'Namespace is one of the tenant''s namespaces.
                        Default: the object''s. A cluster-scoped source needs it.'
                      maxLength: 10000
                      type: string
                    selector:
                      description: Selector selects objects by their labels.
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
                  required:
                  - apiVersion
                  - from
                  - kind
                  type: object
                maxItems: 16
                type: array
              set:
                additionalProperties:
                  x-kubernetes-preserve-unknown-fields: true
                description: Set has values for fields of the backend's copy, by their
                  paths. The values may have ${...} expressions.
                maxProperties: 128
                type: object
              source:
                description: Source is the kind in the backend, which a CRD must define.
                properties:
                  group:
                    description: Group is its API group, such as cert-manager.io.
                    maxLength: 253
                    minLength: 1
                    type: string
                  kind:
                    description: Kind is its name, such as Certificate.
                    maxLength: 63
                    minLength: 1
                    type: string
                  version:
                    description: |-
                      Version is the API version to offer. Default: the one in service for as long as the backend serves it, and
                      otherwise the one that the backend stores.
                    maxLength: 63
                    type: string
                required:
                - group
                - kind
                type: object
            required:
            - export
            - source
            type: object
          status:
            description: Status says what is in service, and what is held back.
            properties:
              conditions:
                description: Conditions has the condition Ready, which is true if
                  the current spec and the backend's current schema are in service.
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
              held:
                description: Held is set while a new schema is not published because
                  it has breaking changes.
                properties:
                  findings:
                    description: Findings are the breaking changes, each with the
                      number of objects that it affects. Only the first 100 are listed.
                    items:
                      maxLength: 1024
                      type: string
                    maxItems: 100
                    type: array
                  id:
                    description: ID stands for exactly these findings. "bindery sync
                      accept" puts it into the annotation sync.bindery.dev/accept.
                    maxLength: 63
                    type: string
                required:
                - findings
                - id
                type: object
              observedGeneration:
                description: ObservedGeneration is the generation that was last reconciled.
                format: int64
                minimum: 0
                type: integer
              served:
                description: Served is what tenants are served with. It stays while
                  a later spec or schema cannot be published.
                properties:
                  relatedKinds:
                    description: RelatedKinds lists the related kinds in service,
                      and earlier ones whose copies may still have to be removed.
                    items:
                      description: RelatedKind is a namespaced kind whose objects
                        are copied in one direction.
                      properties:
                        apiVersion:
                          description: APIVersion is that of the objects.
                          maxLength: 317
                          minLength: 1
                          type: string
                        from:
                          description: From is Backend for what the operator makes,
                            and Tenant for what it reads.
                          enum:
                          - Tenant
                          - Backend
                          type: string
                        kind:
                          description: Kind is that of the objects.
                          maxLength: 63
                          minLength: 1
                          type: string
                      required:
                      - apiVersion
                      - from
                      - kind
                      type: object
                    maxItems: 256
                    type: array
                  schema:
                    description: Schema is the name of the APIResourceSchema.
                    maxLength: 253
                    type: string
                  spec:
                    description: Spec is the last spec that was published, with its
                      backend and its source's version filled in.
                    properties:
                      allowAnnotations:
                        description: AllowAnnotations is like AllowLabels, for annotations.
                        items:
                          maxLength: 317
                          type: string
                        maxItems: 64
                        type: array
                      allowLabels:
                        description: 'AllowLabels lists the keys of the labels that
                          are copied. A key may end in *. Default: none.'
                        items:
                          maxLength: 317
                          type: string
                        maxItems: 64
                        type: array
                      backend:
                        description: Backend names the cluster in which the operator
                          runs. It can be left out if the server has only one backend.
                        maxLength: 253
                        type: string
                      export:
                        description: Export is the name of the APIExport, which several
                          SyncedResources may share.
                        maxLength: 63
                        pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                        type: string
                      hide:
                        description: Hide lists fields, such as spec.issuerRef, that
                          are left out of the tenants' schema and never copied either
                          way.
                        items:
                          maxLength: 512
                          type: string
                        maxItems: 128
                        type: array
                      limits:
                        description: Limits say how many objects a tenant may have.
                        properties:
                          exceptions:
                            description: Exceptions give some workspaces another limit.
                              The first that matches a workspace counts.
                            items:
                              description: LimitException is the limit of some workspaces.
                              properties:
                                instancesPerTenant:
                                  description: InstancesPerTenant is the limit of
                                    each of them.
                                  format: int32
                                  maximum: 10000
                                  minimum: 0
                                  type: integer
                                workspaces:
                                  description: Workspaces are patterns of paths, such
                                    as root:acme:**, or cluster IDs.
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
                            description: 'InstancesPerTenant is the most instances
                              that are installed for one workspace. Default: no limit.'
                            format: int32
                            maximum: 10000
                            minimum: 0
                            type: integer
                        type: object
                      placement:
                        description: |-
                          Placement chooses a backend for each object. Its expressions can use object and tenant. Backend then only says where
                          the CRD is read, and defaults to the first backend that the selector can match.
                        properties:
                          selector:
                            description: 'Selector matches the labels of backends.
                              Its values may have expressions. Default: all backends.'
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
                      projection:
                        description: Projection gives the kind other names for tenants.
                        properties:
                          group:
                            description: Group is the API group.
                            maxLength: 253
                            type: string
                          kind:
                            description: Kind is the name of the kind.
                            maxLength: 63
                            type: string
                          plural:
                            description: Plural is the resource name. If Kind is set,
                              it defaults to the lower-case English plural of that.
                            maxLength: 63
                            type: string
                        type: object
                      related:
                        description: Related lists the objects that travel with each
                          object.
                        items:
                          description: Related selects objects that travel with an
                            object. Set either Name or Selector. Their values may
                            have expressions.
                          properties:
                            apiVersion:
                              description: APIVersion is that of the objects.
                              maxLength: 317
                              minLength: 1
                              type: string
                            from:
                              description: From is Backend for what the operator makes,
                                and Tenant for what it reads.
                              enum:
                              - Tenant
                              - Backend
                              type: string
                            kind:
                              description: Kind is that of the objects.
                              maxLength: 63
                              minLength: 1
                              type: string
                            name:
                              description: Name selects one object. If an expression
                                in it reads a field that is not set, it selects none.
                              maxLength: 10000
                              type: string
                            namespace:
                              description: 'Namespace is one of the tenant''s namespaces.
                                Default: the object''s. A cluster-scoped source needs
                                it.'
                              maxLength: 10000
                              type: string
                            selector:
                              description: Selector selects objects by their labels.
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
                          required:
                          - apiVersion
                          - from
                          - kind
                          type: object
                        maxItems: 16
                        type: array
                      set:
                        additionalProperties:
                          x-kubernetes-preserve-unknown-fields: true
                        description: Set has values for fields of the backend's copy,
                          by their paths. The values may have ${...} expressions.
                        maxProperties: 128
                        type: object
                      source:
                        description: Source is the kind in the backend, which a CRD
                          must define.
                        properties:
                          group:
                            description: Group is its API group, such as cert-manager.io.
                            maxLength: 253
                            minLength: 1
                            type: string
                          kind:
                            description: Kind is its name, such as Certificate.
                            maxLength: 63
                            minLength: 1
                            type: string
                          version:
                            description: |-
                              Version is the API version to offer. Default: the one in service for as long as the backend serves it, and
                              otherwise the one that the backend stores.
                            maxLength: 63
                            type: string
                        required:
                        - group
                        - kind
                        type: object
                    required:
                    - export
                    - source
                    type: object
                required:
                - schema
                - spec
                type: object
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
