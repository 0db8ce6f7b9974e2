# This one names the Pods, for a StatefulSet and for Prometheus.
apiVersion: v1
kind: Service
metadata:
  name: {{ include "bindery.name" . | quote }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "bindery.labels" . | nindent 4 }}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {{- include "bindery.selector" . | nindent 4 }}
  ports:
  - {name: probes, port: 8081, targetPort: probes}
  {{- if .Values.metrics.enabled }}
  - {name: metrics, port: 8080, targetPort: metrics}
  {{- end }}
{{- range $name, $port := dict "webhooks" 9443 "gateway" 8443 }}
{{- $values := get $.Values $name }}
{{- if $values.secretName }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ include "bindery.name" $ }}-{{ $name }}
  namespace: {{ $.Release.Namespace | quote }}
  labels: {{- include "bindery.labels" $ | nindent 4 }}
  annotations: {{ dig "service" "annotations" dict $values | toJson }}
spec:
  type: {{ dig "service" "type" "ClusterIP" $values }}
  selector: {{- include "bindery.selector" $ | nindent 4 }}
  ports:
  - {name: {{ $name }}, port: {{ $port }}, targetPort: {{ $name }}}
{{- end }}
{{- end }}
