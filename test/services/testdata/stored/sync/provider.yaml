# The provider workspace, with a SyncedResource that is in service.
---
apiVersion: sync.bindery.dev/v1alpha1
kind: SyncedResource
metadata:
  annotations:
    kcp.io/cluster: 2csi9dugeo2wwnnq
  creationTimestamp: "2026-12-31T11:04:50Z"
  finalizers:
  - finalizers.bindery.dev/syncedresources
  generation: 1
  name: backups
  uid: 0685e3d3-6cf6-4102-9757-02fa509804a8
spec:
  export: backups
  hide:
  - spec.bucket
  projection:
    group: storage.example.com
  set:
    spec.bucket: backups-${tenant.cluster}
  source:
    group: operator.example.com
    kind: Backup
status:
  conditions:
  - lastTransitionTime: "2026-12-31T11:04:50Z"
    message: The object is up to date.
    observedGeneration: 1
    reason: Reconciled
    status: "True"
    type: Ready
  observedGeneration: 1
  served:
    schema: v4b83a9114efe.backups.storage.example.com
    spec:
      backend: sample
      export: backups
      hide:
      - spec.bucket
      projection:
        group: storage.example.com
      set:
        spec.bucket: backups-${tenant.cluster}
      source:
        group: operator.example.com
        kind: Backup
        version: v1
