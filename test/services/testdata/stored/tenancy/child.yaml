# What Bindery has put into that Tenant's own workspace.
---
apiVersion: v1
kind: Namespace
metadata:
  annotations:
    kcp.io/cluster: 149uersq88jxqblq
  creationTimestamp: "2026-12-25T20:11:40Z"
  labels:
    kubernetes.io/metadata.name: bindery-system
    tenancy.bindery.dev/managed: "true"
  name: bindery-system
  uid: af63b5a2-9824-400f-94a4-0e0482c75d6b
spec:
  finalizers:
  - kubernetes
status:
  phase: Active
---
apiVersion: v1
kind: ServiceAccount
metadata:
  annotations:
    kcp.io/cluster: 149uersq88jxqblq
  creationTimestamp: "2026-12-25T20:11:40Z"
  labels:
    tenancy.bindery.dev/managed: "true"
  name: kubeconfig-qdrv6wgjch6zb2kkacvmryo3e4
  namespace: bindery-system
  uid: 8983ac0a-4cd9-44dd-affb-b53f09535042
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  annotations:
    internal.kcp.io/replicate: apis.kcp.io,tenancy.kcp.io
    kcp.io/cluster: 149uersq88jxqblq
  creationTimestamp: "2026-12-25T20:11:40Z"
  labels:
    tenancy.bindery.dev/managed: "true"
  name: bindery:admins
  uid: 314f16f1-093e-46e2-9da9-c32a98c8014c
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: cluster-admin
subjects:
- apiGroup: rbac.authorization.k8s.io
  kind: User
  name: lead
- apiGroup: rbac.authorization.k8s.io
  kind: Group
  name: developers
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  annotations:
    internal.kcp.io/replicate: apis.kcp.io,tenancy.kcp.io
    kcp.io/cluster: 149uersq88jxqblq
  creationTimestamp: "2026-12-25T20:11:40Z"
  labels:
    tenancy.bindery.dev/managed: "true"
  name: bindery:kubeconfig
  uid: beb5b7b9-e490-4513-9fec-2a418d7e02fb
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: cluster-admin
subjects:
- kind: ServiceAccount
  name: kubeconfig-qdrv6wgjch6zb2kkacvmryo3e4
  namespace: bindery-system
