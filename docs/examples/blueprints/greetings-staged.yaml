apiVersion: blueprints.bindery.dev/v1alpha1
kind: Blueprint
metadata:
  name: greetings
spec:
  version: 1.1.0
  rollout:
    waves:
    - {name: canary, workspaces: ["root:tenant-a"], soak: 5s}
    - {name: rest, approval: true}
  api:
    group: demo.example.com
    version: v1
    kind: Greeting
    schema:
      type: object
      properties:
        who: {type: string, default: world}
  resources:
  - id: card
    target: Tenant
    template:
      apiVersion: v1
      kind: ConfigMap
      metadata:
        name: ${schema.metadata.name}
      data:
        text: Good morning, ${schema.spec.who}
        workspace: ${tenant.path}
  status:
    text: ${card.data.text}
