# An account for automation in each stage, and if asked for, a key for each to sign its webhooks with. It needs no backend.
apiVersion: blueprints.bindery.dev/v1alpha1
kind: Blueprint
metadata:
  name: robots
spec:
  version: 1.0.0
  api:
    group: access.example.com
    version: v1
    kind: Robot
    schema:
      type: object
      properties:
        stages:
          type: array
          default: [test]
          maxItems: 10
          items: {type: string, pattern: "^[a-z][a-z0-9-]{0,20}$"}
        webhookKey: {type: boolean, default: false}
  resources:
  - id: accounts
    forEach:
    - stage: ${schema.spec.stages}
    template:
      apiVersion: v1
      kind: ServiceAccount
      metadata:
        name: ${schema.metadata.name}-${stage}
  - id: keys
    includeWhen:
    - ${schema.spec.webhookKey}
    forEach:
    - account: ${accounts}
    generate:
      key: {length: 48}
    template:
      apiVersion: v1
      kind: Secret
      metadata:
        name: ${account.metadata.name}-webhook
      stringData:
        header: Bearer ${generated.key}
  status:
    accounts: ${accounts.map(a, a.metadata.name)}
