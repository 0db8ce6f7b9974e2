# A Helm chart, which Flux installs. Flux's source and Helm controllers must run in the backend.
# The instance's whole spec becomes the chart's values, so the schema decides which values a tenant can set.
apiVersion: blueprints.bindery.dev/v1alpha1
kind: Blueprint
metadata:
  name: wikis
spec:
  version: 1.0.0
  api:
    group: apps.example.com
    version: v1
    kind: Wiki
    simpleSchema:
      replicaCount: integer | default=1 minimum=1 maximum=5
      site:
        title: string | default="Our wiki"
  resources:
  - id: repository
    target: Backend
    template:
      apiVersion: source.toolkit.fluxcd.io/v1
      kind: HelmRepository
      metadata:
        name: ${schema.metadata.name}
      spec:
        interval: 1h
        url: https://charts.example.com
  - id: release
    target: Backend
    template:
      apiVersion: helm.toolkit.fluxcd.io/v2
      kind: HelmRelease
      metadata:
        name: ${schema.metadata.name}
      spec:
        interval: 1h
        chart:
          spec:
            chart: wiki
            version: 2.4.1
            sourceRef:
              kind: HelmRepository
              name: ${repository.metadata.name}
        values: '${bindery.spec.merge({"fullnameOverride": dyn(schema.metadata.name)})}'
    stop:
      patch:
        spec:
          values:
            replicaCount: 0
      doneWhen:
      - ${self.status.observedGeneration == self.metadata.generation}
    restart:
      patch:
        spec:
          values:
            podAnnotations:
              example.com/restart: ${bindery.restart}
  status:
    chartVersion: ${release.status.lastAttemptedRevision}
