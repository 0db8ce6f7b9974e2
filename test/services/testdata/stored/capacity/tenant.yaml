# That tenant's workspace.
---
apiVersion: capacity.bindery.dev/v1alpha1
kind: Discovery
metadata:
  annotations:
    kcp.io/cluster: 2lu8vfed1dpuetgx
  creationTimestamp: "2026-12-25T20:18:56Z"
  generation: 1
  name: europe
  namespace: default
  uid: 56c3b725-676d-4c26-99c2-a9f1afd981f7
spec:
  selector:
    matchLabels:
      region: eu
status:
  conditions:
  - lastTransitionTime: "2026-12-25T20:18:56Z"
    message: The object is up to date.
    observedGeneration: 1
    reason: Reconciled
    status: "True"
    type: Ready
  matches: 1
  offerings:
  - free: 2
    labels:
      region: eu
    name: small
    price:
      amount: "1.20"
      currency: EUR
      period: 1h0m0s
    resources:
      cpu: "8"
      memory: 32Gi
    term: 876000h0m0s
---
apiVersion: capacity.bindery.dev/v1alpha1
kind: Reservation
metadata:
  annotations:
    kcp.io/cluster: 2lu8vfed1dpuetgx
  creationTimestamp: "2026-12-25T20:18:53Z"
  finalizers:
  - capacity.bindery.dev.finalizers.bindery.dev/capacity-reservations
  generation: 1
  name: mine
  namespace: default
  uid: 2b8af422-3eee-4afd-a10b-452c4c925ef5
spec:
  count: 2
  offering: small
  purchase: true
status:
  conditions:
  - lastTransitionTime: "2026-12-25T20:18:54Z"
    message: The object is up to date.
    observedGeneration: 1
    reason: Reconciled
    status: "True"
    type: Ready
  contract: mine
  expiresAt: "2126-12-01T20:18:54Z"
  phase: Purchased
  price:
    amount: "1.20"
    currency: EUR
    period: 1h0m0s
---
apiVersion: capacity.bindery.dev/v1alpha1
kind: Contract
metadata:
  annotations:
    kcp.io/cluster: 2lu8vfed1dpuetgx
  creationTimestamp: "2026-12-25T20:18:54Z"
  generation: 1
  name: mine
  namespace: default
  ownerReferences:
  - apiVersion: capacity.bindery.dev/v1alpha1
    controller: true
    kind: Reservation
    name: mine
    uid: 2b8af422-3eee-4afd-a10b-452c4c925ef5
  uid: 176fc4eb-9da1-4c3b-83c7-ea2ec701dc9a
spec:
  endsAt: "2126-12-01T20:18:54Z"
  instances:
  - id: m-1
    nodeName: m-1
  - id: m-2
    nodeName: m-2
  offering: small
  price:
    amount: "1.20"
    currency: EUR
    period: 1h0m0s
  startsAt: "2026-12-25T20:18:54Z"
  transaction: 2lu8vfed1dpuetgx.2b8af422-3eee-4afd-a10b-452c4c925ef5
status:
  phase: Purchased
