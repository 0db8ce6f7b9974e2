apiVersion: blueprints.bindery.dev/v1alpha1
kind: Blueprint
metadata:
  name: greetings
spec:
  version: 1.0.0
  api:
    group: demo.example.com
    version: v1
    kind: Greeting
    schema:            # OpenAPI for the instance's spec
      type: object
      properties:
        who: {type: string, default: world}
  resources:
  - id: card
    target: Tenant     # or Backend
    template:
      apiVersion: v1
      kind: ConfigMap
      metadata:
        name: ${schema.metadata.name}
      data:
        text: Hello, ${schema.spec.who}
        workspace: ${tenant.path}
  status:
    text: ${card.data.text}
