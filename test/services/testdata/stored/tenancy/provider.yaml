# The provider workspace, with the record of one Tenant and its Plan. The last two samples have the other fields.
---
apiVersion: tenancy.bindery.dev/v1alpha1
kind: Plan
metadata:
  annotations:
    kcp.io/cluster: 1aqevce0nlh0rp3f
  creationTimestamp: "2026-12-25T20:11:29Z"
  generation: 1
  name: standard
  uid: 840a9f44-540e-4e91-8e96-91334fad3027
spec:
  bindings:
  - acceptClaims: true
    export: passwords
    path: root:provider
---
apiVersion: tenancy.bindery.dev/v1alpha1
kind: WorkspaceRecord
metadata:
  annotations:
    kcp.io/cluster: 1aqevce0nlh0rp3f
  creationTimestamp: "2026-12-25T20:11:39Z"
  generation: 3
  labels:
    tenancy.bindery.dev/parent: 28utuqguhfi2dmth
  name: 28utuqguhfi2dmth.acme
  uid: cb4f325d-8170-48a0-a4f6-a2b81626e798
spec:
  name: acme
  nonce: NNNNN74QWWTZHQMHLOMCY6F4LP
  parent: 28utuqguhfi2dmth
  parentPath: root:tenant
status:
  bindings:
  - root:provider:passwords
  cluster: 149uersq88jxqblq
  credentials:
    account: kubeconfig-qdrv6wgjch6zb2kkacvmryo3e4
    digest: 0ee81713493ba0125cf05b5a286e9839160ddf1a9df16f99f664c9f0fe81d8eb
    expiresAt: "2026-12-26T20:11:46Z"
    renewAt: "2026-12-26T08:11:46Z"
    revoke: once
  provisioned: true
  state: Attached
  tenant: 82feb979-b197-479e-badd-5298b19d8a66
---
apiVersion: tenancy.bindery.dev/v1alpha1
kind: Plan
metadata:
  annotations:
    kcp.io/cluster: 1aqevce0nlh0rp3f
  name: full
  uid: 3f0c1c52-6f0b-4d0e-9a55-0d6c2a1b7e11
spec:
  parents: ["root:customers:*"]
  workspaceType: {path: root, name: universal}
  bindings:
  - {path: "root:provider", export: passwords}
  removeDroppedBindings: true
  namespaces:
  - {name: apps, labels: {tier: gold}, quota: {count/configmaps: "100"}}
  quota: {count/secrets: "200"}
---
apiVersion: tenancy.bindery.dev/v1alpha1
kind: WorkspaceRecord
metadata:
  annotations:
    kcp.io/cluster: 1aqevce0nlh0rp3f
  labels:
    tenancy.bindery.dev/parent: 28utuqguhfi2dmth
  name: 28utuqguhfi2dmth.former
  uid: 6d1b8a7e-2c43-4f59-8e0a-51f7c9d3b204
spec:
  name: former
  nonce: Q7ZK2M4XW5TJH3RBD6NCVYGP2A
  parent: 28utuqguhfi2dmth
  parentPath: root:tenant
status:
  cluster: 2h5k0q7w9d3m1xzp
  deletionPolicy: Retain
  provisioned: true
  state: Retained
  tenant: a94e07c1-58d2-4b36-b7f0-9c2e6d41f853
