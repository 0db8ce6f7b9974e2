# The provider workspace, with five instances. A tenant has bought two, and a peer one, for a hundred years.
---
apiVersion: capacity.bindery.dev/v1alpha1
kind: Offering
metadata:
  annotations:
    kcp.io/cluster: 320fsbrgv12mz8j2
  creationTimestamp: "2026-12-25T20:18:41Z"
  generation: 2
  labels:
    region: eu
  name: small
  uid: 54a90234-6108-487a-b48f-9652b58bada0
spec:
  holdFor: 15m
  price:
    amount: "1.20"
    currency: EUR
    period: 1h
  resources:
    cpu: "8"
    memory: 32Gi
  term: 876000h
status:
  free: 2
  stock: 5
  waiting: 0
---
apiVersion: capacity.bindery.dev/v1alpha1
kind: Inventory
metadata:
  annotations:
    kcp.io/cluster: 320fsbrgv12mz8j2
  creationTimestamp: "2026-12-25T20:18:43Z"
  generation: 1
  name: default
  uid: f8400b3a-0dae-40de-9bb4-1fe3e5b8a222
status:
  conditions:
  - lastTransitionTime: "2026-12-25T20:18:43Z"
    message: The object is up to date.
    observedGeneration: 1
    reason: Reconciled
    status: "True"
    type: Ready
  instances: 5
---
apiVersion: capacity.bindery.dev/v1alpha1
kind: Peer
metadata:
  annotations:
    kcp.io/cluster: 320fsbrgv12mz8j2
  creationTimestamp: "2026-12-25T20:18:42Z"
  generation: 1
  name: north
  uid: 113aa746-5757-46ff-9e2f-04652724fb70
spec:
  buyer:
    tokenHashes:
    - 836cfa606b46bcc7e646421dd3bf83a1a787fde882184d875f8e2028216d7f0d
status:
  conditions:
  - lastTransitionTime: "2026-12-25T20:18:43Z"
    message: The object is up to date.
    observedGeneration: 1
    reason: Reconciled
    status: "True"
    type: Ready
---
apiVersion: capacity.bindery.dev/v1alpha1
kind: TenantCluster
metadata:
  annotations:
    kcp.io/cluster: 320fsbrgv12mz8j2
  creationTimestamp: "2026-12-25T20:18:56Z"
  generation: 1
  name: acme
  uid: 77353c17-71c6-4d19-ae3c-9f93fff093df
spec:
  maxNodes: 2
  podsPerNode: 30
  secretName: acme
  workspace: root:acme
status:
  conditions:
  - lastTransitionTime: "2026-12-25T20:18:56Z"
    message: The cluster has not been looked at yet.
    observedGeneration: 1
    reason: Connecting
    status: "False"
    type: Ready
  maxPodCapacity: 0
  nodes: 0
  podCapacity: 0
---
apiVersion: capacity.bindery.dev/v1alpha1
kind: Transaction
metadata:
  annotations:
    kcp.io/cluster: 320fsbrgv12mz8j2
  creationTimestamp: "2026-12-25T20:18:54Z"
  generation: 2
  labels:
    capacity.bindery.dev/buyer: 2lu8vfed1dpuetgx
  name: 2lu8vfed1dpuetgx.2b8af422-3eee-4afd-a10b-452c4c925ef5
  uid: 46f82df0-b0a2-4a34-ac00-6e1c5ea31a80
spec:
  arrivedAt: "2026-12-25T20:18:54.000000Z"
  buyer:
    cluster: 2lu8vfed1dpuetgx
    path: root:tenant
  count: 2
  id: 2b8af422-3eee-4afd-a10b-452c4c925ef5
  name: mine
  namespace: default
  nonce: 4HY4WE2OFVQRFAOXMQVNTDWONX
  offering: small
  purchase: true
status:
  expiresAt: "2126-12-01T20:18:54Z"
  instances:
  - id: m-1
    nodeName: m-1
  - id: m-2
    nodeName: m-2
  phase: Purchased
  price:
    amount: "1.20"
    currency: EUR
    period: 1h0m0s
  purchasedAt: "2026-12-25T20:18:54Z"
  term: 876000h0m0s
---
apiVersion: capacity.bindery.dev/v1alpha1
kind: Transaction
metadata:
  annotations:
    kcp.io/cluster: 320fsbrgv12mz8j2
  creationTimestamp: "2026-12-25T20:18:55Z"
  generation: 4
  labels:
    capacity.bindery.dev/peer: north
  name: peer.north.44395cce945506eca801d90210fcfdaf
  uid: 674bb82b-1966-4c2b-ad09-352e5d2f703c
spec:
  arrivedAt: "2026-12-25T20:18:55.136805Z"
  buyer:
    customer: acme
    peer: north
  count: 1
  id: Order/1
  nonce: F2TZTISJPMC5BQYFRJC7SIILLB
  offering: small
  purchase: true
status:
  expiresAt: "2126-12-01T20:18:55Z"
  instances:
  - id: m-3
    nodeName: m-3
  phase: Purchased
  price:
    amount: "1.20"
    currency: EUR
    period: 1h0m0s
  purchasedAt: "2026-12-25T20:18:55Z"
  term: 876000h0m0s
---
apiVersion: capacity.bindery.dev/v1alpha1
kind: Instance
metadata:
  annotations:
    kcp.io/cluster: 320fsbrgv12mz8j2
  creationTimestamp: "2026-12-25T20:18:43Z"
  generation: 2
  name: m-1
  uid: 64ecc04e-0a83-4987-b6b0-fc48bd1f3890
spec:
  id: m-1
  offering: small
status:
  holder:
    buyer:
      cluster: 2lu8vfed1dpuetgx
      path: root:tenant
    nonce: 4HY4WE2OFVQRFAOXMQVNTDWONX
    transaction: 2lu8vfed1dpuetgx.2b8af422-3eee-4afd-a10b-452c4c925ef5
---
apiVersion: capacity.bindery.dev/v1alpha1
kind: Instance
metadata:
  annotations:
    kcp.io/cluster: 320fsbrgv12mz8j2
  creationTimestamp: "2026-12-25T20:18:43Z"
  generation: 2
  name: m-2
  uid: 01bfad33-3bac-4a3d-8662-1d607f7b00c0
spec:
  id: m-2
  offering: small
status:
  holder:
    buyer:
      cluster: 2lu8vfed1dpuetgx
      path: root:tenant
    nonce: 4HY4WE2OFVQRFAOXMQVNTDWONX
    transaction: 2lu8vfed1dpuetgx.2b8af422-3eee-4afd-a10b-452c4c925ef5
---
apiVersion: capacity.bindery.dev/v1alpha1
kind: Instance
metadata:
  annotations:
    kcp.io/cluster: 320fsbrgv12mz8j2
  creationTimestamp: "2026-12-25T20:18:54Z"
  generation: 2
  name: m-3
  uid: 77f899b7-6153-4f59-9762-72cbc2dfcf5b
spec:
  id: m-3
  offering: small
status:
  holder:
    buyer:
      customer: acme
      peer: north
    nonce: F2TZTISJPMC5BQYFRJC7SIILLB
    transaction: peer.north.44395cce945506eca801d90210fcfdaf
---
apiVersion: capacity.bindery.dev/v1alpha1
kind: Instance
metadata:
  annotations:
    kcp.io/cluster: 320fsbrgv12mz8j2
  creationTimestamp: "2026-12-25T20:18:55Z"
  generation: 1
  name: m-4
  uid: 9b2dcd38-737c-42da-a643-60a41f61e031
spec:
  id: m-4
  offering: small
---
apiVersion: capacity.bindery.dev/v1alpha1
kind: Instance
metadata:
  annotations:
    kcp.io/cluster: 320fsbrgv12mz8j2
  creationTimestamp: "2026-12-25T20:18:55Z"
  generation: 1
  name: m-5
  uid: 0194aba5-14c4-4bed-ad6a-94f7286def0f
spec:
  id: m-5
  offering: small
