---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.21.0
  name: blueprintrevisions.blueprints.bindery.dev
spec:
  group: blueprints.bindery.dev
  names:
    kind: BlueprintRevision
    listKind: BlueprintRevisionList
    plural: blueprintrevisions
    singular: blueprintrevision
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.blueprint
      name: Blueprint
      type: string
    - jsonPath: .spec.version
      name: Version
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          BlueprintRevision is one version of a Blueprint, as it was accepted. Bindery writes it.
          Deleting one retires that version: instances that pin it are left as they are.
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
            description: Spec cannot be changed.
            properties:
              backend:
                description: Backend is the backend that was chosen for this version.
                  The version stays there when more backends are added.
                maxLength: 253
                type: string
              blueprint:
                description: Blueprint is the name of the Blueprint.
                maxLength: 63
                type: string
              definition:
                description: Definition is the Blueprint's spec as JSON. It is a string
                  so that the rule against changes covers all of it.
                maxLength: 524288
                type: string
              version:
                description: Version is the Blueprint's spec.version.
                maxLength: 63
                type: string
            required:
            - blueprint
            - definition
            - version
            type: object
            x-kubernetes-validations:
            - message: a revision cannot be changed
              rule: self == oldSelf
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources: {}
