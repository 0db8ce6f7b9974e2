# A tenant's instance that pins the first version, and its child.
---
apiVersion: demo.example.com/v1
kind: Greeting
metadata:
  annotations:
    kcp.io/cluster: 1z6pftj22ucdlk9x
  creationTimestamp: "2026-12-25T20:16:57Z"
  finalizers:
  - greetings.finalizers.bindery.dev/blueprint.greetings
  generation: 2
  name: pinned
  namespace: default
  uid: 8bb34a7c-0559-493f-8b37-7befdcd3e2a9
spec:
  lifecycle:
    restart: twice
    version: 1.0.0
  who: Acme
status:
  conditions:
  - lastTransitionTime: "2026-12-25T20:16:57Z"
    message: The object is up to date.
    observedGeneration: 2
    reason: Reconciled
    status: "True"
    type: Ready
  health: Healthy
  installedVersion: 1.0.0
  lastRestart: twice
  observedGeneration: 2
  restarts:
  - finishedAt: "2026-12-25T20:16:57Z"
    request: twice
    startedAt: "2026-12-25T20:16:57Z"
    state: Succeeded
  text: Hello, Acme
---
apiVersion: v1
data:
  text: Hello, Acme
  workspace: root:tenant
kind: ConfigMap
metadata:
  annotations:
    fields.bindery.dev/blueprint.greetings: 76cc846d44003a6e {"f:apiVersion":{},"f:data":{"f:text":{},"f:workspace":{}},"f:kind":{},"f:metadata":{"f:labels":{"f:blueprints.bindery.dev/instance":{},"f:blueprints.bindery.dev/resource":{}},"f:name":{},"f:namespace":{}}}
    kcp.io/cluster: 1z6pftj22ucdlk9x
  creationTimestamp: "2026-12-25T20:16:57Z"
  labels:
    blueprints.bindery.dev/instance: 3fab5c181bd28a09b64397df76ae2bfa
    blueprints.bindery.dev/resource: card
  name: pinned
  namespace: default
  ownerReferences:
  - apiVersion: demo.example.com/v1
    controller: true
    kind: Greeting
    name: pinned
    uid: 8bb34a7c-0559-493f-8b37-7befdcd3e2a9
  uid: 5a78a646-1468-43e9-aaa6-5cc33a396c75
