# PostgreSQL through the CloudNativePG operator, which must run in the backend.
# The operator generates a Secret with the credentials, and the tenant gets a copy of it.
apiVersion: blueprints.bindery.dev/v1alpha1
kind: Blueprint
metadata:
  name: postgresclusters
spec:
  version: 1.0.0
  api:
    group: data.example.com
    version: v1
    kind: PostgresCluster
    shortNames: [pg]
    simpleSchema:
      instances: integer | default=1 minimum=1 maximum=5
      storage:
        gigabytes: integer | default=1 minimum=1 maximum=100
    additionalPrinterColumns:
    - {name: Instances, type: integer, jsonPath: .status.instances}
    scale:
      specReplicasPath: .spec.instances
      statusReplicasPath: .status.instances
  backendNamespace:
    labels:
      pod-security.kubernetes.io/enforce: restricted
    objects:
    - apiVersion: v1
      kind: ResourceQuota
      metadata:
        name: limits
      spec:
        hard:
          pods: "20"
          requests.storage: 500Gi
  resources:
  - id: cluster
    target: Backend
    template:
      apiVersion: postgresql.cnpg.io/v1
      kind: Cluster
      metadata:
        name: ${schema.metadata.name}
        annotations:
          bindery.dev/keep: "true" # It holds data, so it is never pruned or replaced.
      spec:
        instances: ${schema.spec.instances}
        storage:
          size: ${schema.spec.storage.gigabytes}Gi
    stop:
      patch:
        metadata:
          annotations:
            cnpg.io/hibernation: "on"
      doneWhen:
      - ${self.status.conditions.exists(c, c.type == "cnpg.io/hibernation" && c.status == "True")}
    restart:
      patch:
        metadata:
          annotations:
            kubectl.kubernetes.io/restartedAt: ${bindery.restart}
  - id: credentials
    target: Backend
    externalRef:
      apiVersion: v1
      kind: Secret
      metadata:
        name: ${cluster.metadata.name}-app
  - id: connection
    template:
      apiVersion: v1
      kind: Secret
      metadata:
        name: ${schema.metadata.name}-connection
      data:
        username: ${credentials.data.username}
        password: ${credentials.data.password}
      stringData:
        host: ${cluster.metadata.name}-rw.${bindery.backendNamespace}.svc
  status:
    instances: ${cluster.status.readyInstances}
    connectionSecret: ${connection.metadata.name}
