# A web application in a backend cluster, with credentials that are generated once and handed to the tenant.
apiVersion: v1
kind: ConfigMap
metadata:
  name: webapps
  namespace: default
data:
  memory: 256Mi
---
apiVersion: blueprints.bindery.dev/v1alpha1
kind: Blueprint
metadata:
  name: webapps
spec:
  version: 1.0.0
  config: {name: webapps, namespace: default}
  api:
    group: apps.example.com
    version: v1
    kind: WebApp
    schema:
      type: object
      required: [image]
      properties:
        image: {type: string, maxLength: 300}
        port: {type: integer, default: 8080, minimum: 1024, maximum: 65535}
        replicas: {type: integer, default: 2, minimum: 1, maximum: 10}
  resources:
  - id: credentials
    target: Backend
    generate:
      ADMIN_PASSWORD: {length: 24}
    template:
      apiVersion: v1
      kind: Secret
      metadata:
        name: ${schema.metadata.name}
      stringData:
        ADMIN_USER: admin
  - id: deployment
    target: Backend
    template:
      apiVersion: apps/v1
      kind: Deployment
      metadata:
        name: ${schema.metadata.name}
      spec:
        replicas: ${schema.spec.replicas}
        selector:
          matchLabels:
            app: ${schema.metadata.name}
        template:
          metadata:
            labels:
              app: ${schema.metadata.name}
          spec:
            automountServiceAccountToken: false
            containers:
            - name: app
              image: ${schema.spec.image}
              envFrom:
              - secretRef:
                  name: ${credentials.metadata.name}
              ports:
              - containerPort: ${schema.spec.port}
              readinessProbe:
                tcpSocket:
                  port: ${schema.spec.port}
              resources:
                limits:
                  memory: ${config.memory}
              securityContext:
                runAsNonRoot: true
                allowPrivilegeEscalation: false
                capabilities: {drop: [ALL]}
                seccompProfile: {type: RuntimeDefault}
  - id: service
    target: Backend
    template:
      apiVersion: v1
      kind: Service
      metadata:
        name: ${schema.metadata.name}
      spec:
        selector: ${deployment.spec.selector.matchLabels}
        ports:
        - port: 80
          targetPort: ${schema.spec.port}
  - id: login
    template:
      apiVersion: v1
      kind: Secret
      metadata:
        name: ${schema.metadata.name}-login
      data:
        username: ${credentials.data.ADMIN_USER}
        password: ${credentials.data.ADMIN_PASSWORD}
  status:
    url: http://${service.metadata.name}.${service.metadata.namespace}.svc
    loginSecret: ${login.metadata.name}
    available: ${deployment.status.?availableReplicas.orValue(0)}
