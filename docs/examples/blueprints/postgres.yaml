# A single PostgreSQL server in a backend cluster. The tenant gets its address and password once it is up.
apiVersion: blueprints.bindery.dev/v1alpha1
kind: Blueprint
metadata:
  name: databases
spec:
  version: 1.0.0
  unknownOnShutdown: true
  api:
    group: data.example.com
    version: v1
    kind: Database
    schema:
      type: object
      properties:
        gigabytes: {type: integer, default: 1, minimum: 1, maximum: 100}
  resources:
  - id: credentials
    target: Backend
    generate:
      POSTGRES_PASSWORD: {}
    template:
      apiVersion: v1
      kind: Secret
      metadata:
        name: ${schema.metadata.name}
  - id: volume
    target: Backend
    template:
      apiVersion: v1
      kind: PersistentVolumeClaim
      metadata:
        name: ${schema.metadata.name}
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests:
            storage: ${schema.spec.gigabytes}Gi
  - id: server
    target: Backend
    readyWhen:
    - ${server.status.readyReplicas == 1}
    template:
      apiVersion: apps/v1
      kind: Deployment
      metadata:
        name: ${schema.metadata.name}
      spec:
        strategy: {type: Recreate}
        selector:
          matchLabels:
            database: ${schema.metadata.name}
        template:
          metadata:
            labels:
              database: ${schema.metadata.name}
          spec:
            automountServiceAccountToken: false
            containers:
            - name: postgres
              image: postgres:17
              env:
              - {name: PGDATA, value: /data/postgres}
              envFrom:
              - secretRef:
                  name: ${credentials.metadata.name}
              readinessProbe:
                exec:
                  command: [pg_isready, -h, localhost]
              volumeMounts:
              - {name: data, mountPath: /data}
            volumes:
            - name: data
              persistentVolumeClaim:
                claimName: ${volume.metadata.name}
  - id: service
    target: Backend
    template:
      apiVersion: v1
      kind: Service
      metadata:
        name: ${schema.metadata.name}
      spec:
        selector: ${server.spec.selector.matchLabels}
        ports:
        - port: 5432
  - id: connection
    template:
      apiVersion: v1
      kind: Secret
      metadata:
        name: ${schema.metadata.name}-connection
      stringData:
        url: postgres://postgres:${string(base64.decode(credentials.data.POSTGRES_PASSWORD))}@${service.metadata.name}.${service.metadata.namespace}.svc/postgres
  status:
    connectionSecret: ${connection.metadata.name}
