# A version of the sample Blueprint whose envelope never becomes ready.
apiVersion: blueprints.bindery.dev/v1alpha1
kind: Blueprint
metadata:
  name: greetings
spec:
  version: 2.0.0
  rollout:
    waves:
    - {name: canary, workspaces: ["root:tenant-a"]}
    - {name: rest, approval: true}
    progressDeadline: 5s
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
    template:
      apiVersion: v1
      kind: ConfigMap
      metadata: {name: "${schema.metadata.name}"}
      data: {text: "Hello, ${schema.spec.who}"}
  - id: stamp
    template:
      apiVersion: v1
      kind: ConfigMap
      metadata: {name: "${schema.metadata.name}-stamp"}
      data: {value: "1"}
  - id: envelope
    readyWhen: ["${envelope.data.postage == '2'}"]
    template:
      apiVersion: v1
      kind: ConfigMap
      metadata: {name: "${schema.metadata.name}-envelope"}
      data: {text: "${card.data.text}", postage: "${stamp.data.value}"}
