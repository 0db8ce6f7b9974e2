# A tenant's synced object.
---
apiVersion: storage.example.com/v1
kind: Backup
metadata:
  annotations:
    kcp.io/cluster: nvk86e4ju7lh1qtk
  creationTimestamp: "2026-12-31T11:04:58Z"
  finalizers:
  - sync.bindery.dev/copy
  generation: 1
  name: nightly
  namespace: default
  uid: 52a003da-352e-4224-97d2-5c1cfcbf73b2
spec:
  schedule: daily
status:
  conditions:
  - lastTransitionTime: "2026-12-31T11:04:58Z"
    message: The object is up to date.
    observedGeneration: 1
    reason: Reconciled
    status: "True"
    type: sync.bindery.dev/Synced
