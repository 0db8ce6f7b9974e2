# The provider workspace, with a Blueprint in its second version.
---
apiVersion: blueprints.bindery.dev/v1alpha1
kind: Blueprint
metadata:
  annotations:
    kcp.io/cluster: 232ky1vn6xklcyfn
  creationTimestamp: "2026-12-25T20:16:47Z"
  finalizers:
  - finalizers.bindery.dev/blueprints
  generation: 2
  name: greetings
  uid: 9e57285e-a48f-40cd-bdd9-3c6bb880dabd
spec:
  api:
    group: demo.example.com
    kind: Greeting
    schema:
      properties:
        who:
          default: world
          type: string
      type: object
    version: v1
  resources:
  - id: card
    target: Tenant
    template:
      apiVersion: v1
      data:
        text: Welcome, ${schema.spec.who}
      kind: ConfigMap
      metadata:
        name: ${schema.metadata.name}
  status:
    text: ${card.data.text}
  version: 1.1.0
status:
  conditions:
  - lastTransitionTime: "2026-12-25T20:16:48Z"
    message: The object is up to date.
    observedGeneration: 2
    reason: Reconciled
    status: "True"
    type: Ready
  observedGeneration: 2
  version: 1.1.0
---
apiVersion: blueprints.bindery.dev/v1alpha1
kind: BlueprintRevision
metadata:
  annotations:
    kcp.io/cluster: 232ky1vn6xklcyfn
  creationTimestamp: "2026-12-25T20:16:48Z"
  generation: 1
  labels:
    blueprints.bindery.dev/blueprint: greetings
  name: greetings-d8900de4f422
  uid: 02fae641-5a0e-4dd8-a420-70eab96af00b
spec:
  blueprint: greetings
  definition: '{"api":{"group":"demo.example.com","kind":"Greeting","schema":{"properties":{"who":{"default":"world","type":"string"}},"type":"object"},"version":"v1"},"resources":[{"id":"card","target":"Tenant","template":{"apiVersion":"v1","data":{"text":"Hello,
    ${schema.spec.who}","workspace":"${tenant.path}"},"kind":"ConfigMap","metadata":{"name":"${schema.metadata.name}"}}}],"status":{"text":"${card.data.text}"},"version":"1.0.0"}'
  version: 1.0.0
---
apiVersion: blueprints.bindery.dev/v1alpha1
kind: BlueprintRevision
metadata:
  annotations:
    kcp.io/cluster: 232ky1vn6xklcyfn
  creationTimestamp: "2026-12-25T20:16:57Z"
  generation: 1
  labels:
    blueprints.bindery.dev/blueprint: greetings
  name: greetings-fbf15cdf52f0
  uid: e06b7f21-a1ce-4d46-b1eb-c273e3a143a1
spec:
  blueprint: greetings
  definition: '{"api":{"group":"demo.example.com","kind":"Greeting","schema":{"properties":{"who":{"default":"world","type":"string"}},"type":"object"},"version":"v1"},"resources":[{"id":"card","target":"Tenant","template":{"apiVersion":"v1","data":{"text":"Welcome,
    ${schema.spec.who}"},"kind":"ConfigMap","metadata":{"name":"${schema.metadata.name}"}}}],"status":{"text":"${card.data.text}"},"version":"1.1.0"}'
  version: 1.1.0
