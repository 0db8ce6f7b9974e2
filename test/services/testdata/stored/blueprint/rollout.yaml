# The provider workspace, with a placed and limited Blueprint whose rollout is paused after its first wave.
---
apiVersion: v1
data:
  colour: red
kind: ConfigMap
metadata:
  annotations:
    kcp.io/cluster: 890vyenbhlvmrhdk
  creationTimestamp: "2026-12-31T17:54:09Z"
  name: signs
  namespace: default
  uid: 2bac3daa-89f2-40ec-90b1-c020ddf32efd
---
apiVersion: v1
data:
  colour: red
kind: ConfigMap
metadata:
  annotations:
    kcp.io/cluster: 890vyenbhlvmrhdk
  creationTimestamp: "2026-12-31T17:54:10Z"
  labels:
    bindery.dev/record: config
    blueprints.bindery.dev/blueprint: signs
  name: bindery-config-d8bc9272631d7cb4cd2f8c24dd677262
  namespace: default
  uid: 7f018b42-8b2f-4af3-bf2f-b4b258107745
---
apiVersion: blueprints.bindery.dev/v1alpha1
kind: Blueprint
metadata:
  annotations:
    blueprints.bindery.dev/rollout: '{"paused":true,"rollout":1798739658698}'
    kcp.io/cluster: 890vyenbhlvmrhdk
  creationTimestamp: "2026-12-31T17:54:10Z"
  finalizers:
  - finalizers.bindery.dev/blueprints
  generation: 2
  name: signs
  uid: 018deb64-0405-47a5-9772-1073b179d67b
spec:
  api:
    group: stored.example.com
    kind: Sign
    shortNames:
    - sg
    version: v1
  config:
    name: signs
  limits:
    exceptions:
    - instancesPerTenant: 9
      workspaces:
      - root:big:**
    instancesPerTenant: 2
  placement:
    selector:
      matchLabels:
        bindery.dev/name: sample
  resources:
  - id: card
    target: Backend
    template:
      apiVersion: v1
      data:
        text: new ${config.colour}
      kind: ConfigMap
      metadata:
        name: ${schema.metadata.name}
  rollout:
    maxConcurrent: 50%
    waves:
    - name: canary
      soak: 1s
      workspaces:
      - root:tenant-a
    - approval: true
      name: rest
  version: 2.0.0
status:
  conditions:
  - lastTransitionTime: "2026-12-31T17:54:10Z"
    message: The object is up to date.
    observedGeneration: 2
    reason: Reconciled
    status: "True"
    type: Ready
  instances:
  - count: 1
    health: Healthy
    version: 1.0.0
  - count: 1
    health: Healthy
    version: 2.0.0
  limits:
    exceptions:
    - instancesPerTenant: 9
      workspaces:
      - root:big:**
    instancesPerTenant: 2
  observedGeneration: 2
  placement:
    selector:
      matchLabels:
        bindery.dev/name: sample
  rollout:
    firstID: 1798739650392
    from:
      config: d766763fcc14
      version: 1.0.0
    id: 1798739658698
    message: An operator has paused the rollout.
    phase: Paused
    to:
      config: d766763fcc14
      version: 2.0.0
    wave: rest
    waves:
    - completedAt: "2026-12-31T17:54:21Z"
      instances: 1
      name: canary
      startedAt: "2026-12-31T17:54:18Z"
      updated: 1
      upgradedAt: "2026-12-31T17:54:20Z"
    - instances: 1
      name: rest
      pending: 1
  version: 2.0.0
---
apiVersion: blueprints.bindery.dev/v1alpha1
kind: BlueprintRevision
metadata:
  annotations:
    kcp.io/cluster: 890vyenbhlvmrhdk
  creationTimestamp: "2026-12-31T17:54:10Z"
  generation: 1
  labels:
    blueprints.bindery.dev/blueprint: signs
  name: signs-9428e86ace11
  uid: a96c8d77-f6d1-489e-9ef5-bc214db32eef
spec:
  blueprint: signs
  definition: '{"api":{"group":"stored.example.com","kind":"Sign","shortNames":["sg"],"version":"v1"},"config":{"name":"signs"},"resources":[{"id":"card","target":"Backend","template":{"apiVersion":"v1","data":{"text":"old
    ${config.colour}"},"kind":"ConfigMap","metadata":{"name":"${schema.metadata.name}"}}}],"version":"1.0.0"}'
  version: 1.0.0
---
apiVersion: blueprints.bindery.dev/v1alpha1
kind: BlueprintRevision
metadata:
  annotations:
    kcp.io/cluster: 890vyenbhlvmrhdk
  creationTimestamp: "2026-12-31T17:54:18Z"
  generation: 1
  labels:
    blueprints.bindery.dev/blueprint: signs
  name: signs-6cb7d8d9ef68
  uid: 08102665-77ba-4948-ad12-e707e9979816
spec:
  blueprint: signs
  definition: '{"api":{"group":"stored.example.com","kind":"Sign","shortNames":["sg"],"version":"v1"},"config":{"name":"signs"},"resources":[{"id":"card","target":"Backend","template":{"apiVersion":"v1","data":{"text":"new
    ${config.colour}"},"kind":"ConfigMap","metadata":{"name":"${schema.metadata.name}"}}}],"version":"2.0.0"}'
  version: 2.0.0
