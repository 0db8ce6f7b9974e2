# docs/deploying.md is the guide to these values.

image:
  # Required: where you have pushed the image of deploy/Dockerfile, and its tag or digest.
  repository: ""
  tag: ""
  digest: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

kubeconfig:
  # Required. kcp-operator writes such a Secret for each Kubeconfig object.
  secretName: ""
  key: kubeconfig
# How to reach the exports' endpoints, which are on kcp's shards.
endpoints:
  # Their credentials and CA. Default: the main kubeconfig.
  kubeconfig:
    secretName: ""
    key: kubeconfig
  # Addresses to connect to in place of those in their URLs, such as {"shard-1.example.com:443": "shard-1.kcp.svc:6443"}.
  hosts: {}
# Required: the path of the provider workspace, such as root:provider.
workspace: ""
# Default: blueprint, capacity and tenancy. To run sync, name it here with the others that you want.
providers: []
# Any other flags of "serve", as in a --config file, such as {log-level: debug}.
settings: {}

# Standby: one replica works, and the others are warm. ActiveActive: each has a share of the tenants.
mode: Standby
replicas: 2
# Set one of these to serve a single shard, and install one release for each.
shard:
  url: ""
  partition: ""
# How long reconciles in flight may go on at a stop. The Pod gets 20 s more.
gracePeriodSeconds: 15

# A file for --capacity-inventory, in a ConfigMap or on a volume that every replica can mount.
inventory:
  configMapName: ""
  claimName: ""
  file: inventory.yaml
# Clusters for workloads, by name, such as {compute: {secretName: compute, key: kubeconfig}}.
backends: {}
# A Secret with a file for --backends-file, and the kubeconfigs that it names. A change of it needs no restart.
backendsFile:
  secretName: ""
  key: backends.yaml
tenancy:
  # The user who owns Tenants' workspaces. Default: the main kubeconfig.
  kubeconfig:
    secretName: ""
    key: kubeconfig

webhooks:
  # Has tls.crt, tls.key and ca.crt. Only a program with webhooks of its own needs it.
  secretName: ""
  # Where kcp reaches them. Default: https://<name>-webhooks.<namespace>.svc:9443.
  url: ""
gateway:
  # Has tls.crt and tls.key. With it, peers can buy capacity at port 8443 of the Service <name>-gateway.
  secretName: ""
  service:
    type: ClusterIP
    annotations: {}
metrics:
  # Metrics name tenants' workspaces, so the port is closed by default.
  enabled: false
  # Has tls.crt, tls.key and ca.crt, to serve them over TLS for <name>.<namespace>.svc.
  secretName: ""
  # Asks for a bearer token of kcp. It needs secretName.
  authorize: false
  serviceMonitor:
    enabled: false
    interval: 30s
    labels: {}
    # Has that bearer token in its key "token".
    tokenSecretName: ""

podDisruptionBudget:
  # There is none for a single replica.
  enabled: true
  maxUnavailable: 1
resources:
  requests: {cpu: 100m, memory: 256Mi}
  limits: {memory: 1Gi}
podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532
  seccompProfile: {type: RuntimeDefault}
podAnnotations: {}
podLabels: {}
priorityClassName: ""
nodeSelector: {}
tolerations: []
# Default: replicas prefer different nodes.
affinity: {}
extraEnv: []
extraVolumes: []
extraVolumeMounts: []
