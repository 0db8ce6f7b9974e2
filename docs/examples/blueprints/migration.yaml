# An application whose database is migrated by a Job before each new image is rolled out.
# The tenant brings the database's URL, in a Secret of its own.
apiVersion: blueprints.bindery.dev/v1alpha1
kind: Blueprint
metadata:
  name: backoffices
spec:
  version: 1.0.0
  api:
    group: apps.example.com
    version: v1
    kind: BackOffice
    simpleSchema:
      image: string | required=true
      databaseSecret: string | default=database
  resources:
  - id: input
    externalRef:
      apiVersion: v1
      kind: Secret
      metadata:
        name: ${schema.spec.databaseSecret}
  - id: database
    target: Backend
    template:
      apiVersion: v1
      kind: Secret
      metadata:
        name: ${schema.metadata.name}
      data:
        DATABASE_URL: ${input.data.url}
  - id: migration
    target: Backend
    readyWhen:
    - ${migration.status.succeeded > 0}
    template:
      apiVersion: batch/v1
      kind: Job
      metadata:
        name: ${schema.metadata.name}-migration
      spec:
        ttlSecondsAfterFinished: 600
        template:
          spec:
            restartPolicy: Never
            containers:
            - name: migrate
              image: ${schema.spec.image}
              args: [migrate]
              envFrom:
              - secretRef:
                  name: ${database.metadata.name}
  - id: server
    target: Backend
    template:
      apiVersion: apps/v1
      kind: Deployment
      metadata:
        name: ${schema.metadata.name}
      spec:
        selector:
          matchLabels:
            app: ${schema.metadata.name}
        template:
          metadata:
            labels:
              app: ${schema.metadata.name}
          spec:
            containers:
            - name: server
              # Taking the image from the Job makes the Deployment wait for the Job's readyWhen.
              image: ${migration.spec.template.spec.containers[0].image}
              resources:
                limits: {cpu: 0.5, memory: 256Mi}
              envFrom:
              - secretRef:
                  name: ${database.metadata.name}
  status:
    migratedAt: ${migration.status.completionTime}
