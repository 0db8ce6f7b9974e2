# Offers cert-manager's Certificates. The backend needs cert-manager, and a ClusterIssuer named platform.
apiVersion: sync.bindery.dev/v1alpha1
kind: SyncedResource
metadata:
  name: certificates
spec:
  export: certs
  source: {group: cert-manager.io, kind: Certificate}
  projection: {group: certs.example.com}
  hide: [spec.issuerRef, spec.secretTemplate]
  set:
    spec.issuerRef: {kind: ClusterIssuer, name: platform}
  related:
  - {apiVersion: v1, kind: Secret, from: Backend, name: "${object.spec.secretName}"}
