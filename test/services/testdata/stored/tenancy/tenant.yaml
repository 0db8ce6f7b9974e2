# That Tenant's parent workspace.
---
apiVersion: tenancy.bindery.dev/v1alpha1
kind: Tenant
metadata:
  annotations:
    kcp.io/cluster: 28utuqguhfi2dmth
  creationTimestamp: "2026-12-25T20:11:39Z"
  finalizers:
  - tenancy.bindery.dev.finalizers.bindery.dev/tenancy-tenants
  generation: 1
  name: acme
  uid: 82feb979-b197-479e-badd-5298b19d8a66
spec:
  admins:
    groups:
    - developers
    users:
    - lead
  deletionPolicy: Retain
  plan: standard
  revoke: once
status:
  cluster: 149uersq88jxqblq
  conditions:
  - lastTransitionTime: "2026-12-25T20:11:46Z"
    message: The workspace has been made and furnished.
    observedGeneration: 1
    reason: Provisioned
    status: "True"
    type: Provisioned
  - lastTransitionTime: "2026-12-25T20:11:46Z"
    message: The object is up to date.
    observedGeneration: 1
    reason: Reconciled
    status: "True"
    type: Ready
  - lastTransitionTime: "2026-12-25T20:11:46Z"
    message: Nothing is left of an earlier Plan.
    observedGeneration: 1
    reason: FollowsPlan
    status: "True"
    type: FollowsPlan
  kubeconfigSecretRef:
    name: acme-kubeconfig
    namespace: default
  path: root:tenant:acme
  phase: Ready
  revoked: once
  tokenExpiresAt: "2026-12-26T20:11:46Z"
