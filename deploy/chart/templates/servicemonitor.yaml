{{- $metrics := .Values.metrics }}
{{- if $metrics.serviceMonitor.enabled -}}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ include "bindery.name" . | quote }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- merge (include "bindery.labels" . | fromYaml) $metrics.serviceMonitor.labels | toYaml | nindent 4 }}
spec:
  selector:
    matchLabels: {{- include "bindery.selector" . | nindent 6 }}
  endpoints:
  - port: metrics
    interval: {{ $metrics.serviceMonitor.interval }}
    # The operator adds a label named "endpoint", which must not replace Bindery's.
    honorLabels: true
    {{- with $metrics.secretName }}
    scheme: https
    tlsConfig:
      serverName: {{ include "bindery.name" $ }}.{{ $.Release.Namespace }}.svc
      ca:
        secret: {name: {{ quote . }}, key: ca.crt}
    {{- end }}
    {{- with $metrics.serviceMonitor.tokenSecretName }}
    authorization:
      credentials: {name: {{ quote . }}, key: token}
    {{- end }}
{{- end }}
