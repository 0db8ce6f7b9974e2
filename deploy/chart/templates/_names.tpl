{{/* It leaves room for the suffixes of Services, and of a StatefulSet's revisions. */}}
{{- define "bindery.name" -}}
{{- $name := ternary .Release.Name (printf "%s-bindery" .Release.Name) (contains "bindery" .Release.Name) | replace "." "-" -}}
{{- if gt (len $name) 52 }}{{ $name = printf "%s-%s" (trunc 43 $name) (sha256sum $name | trunc 8) }}{{ end -}}
{{- $name -}}
{{- end }}

{{- define "bindery.selector" -}}
app.kubernetes.io/name: bindery
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "bindery.labels" -}}
{{ include "bindery.selector" . }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
helm.sh/chart: {{ printf "%s-%s" .Chart.Name .Chart.Version | replace "+" "_" }}
{{- end }}

{{/* Replicas exclude each other only if they agree on this. */}}
{{- define "bindery.mode" -}}
{{ .Values.mode }} for {{ or .Values.shard.url .Values.shard.partition "all shards" }}
{{- with .Values.settings }}, under the Lease {{ or (get . "leader-elect-namespace") .namespace "default" }}/{{ or (get . "leader-elect-name") "bindery" }}{{ else }}, under the Lease default/bindery{{ end }}
{{- if get (.Values.settings | default dict) "leader-elect-kubeconfig" }} outside kcp{{ end }}
{{- end }}
