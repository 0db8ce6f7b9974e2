apiVersion: sync.bindery.dev/v1alpha1
kind: SyncedResource
metadata:
  name: backups
spec:
  export: backups
  source: {group: operator.example.com, kind: Backup}
  projection: {group: storage.example.com}
  hide: [spec.bucket]
  set:
    spec.bucket: backups-${tenant.cluster}
