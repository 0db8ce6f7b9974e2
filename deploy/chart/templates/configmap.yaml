apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "bindery.name" . | quote }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "bindery.labels" . | nindent 4 }}
data:
  bindery.yaml: | {{- include "bindery.settings" . | nindent 4 }}
