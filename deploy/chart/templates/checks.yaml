{{- /* Mistakes among several values. The schema finds those in one. */ -}}
{{- $v := .Values }}
{{- if not (or $v.image.tag $v.image.digest) }}{{ fail "set image.tag or image.digest" }}{{ end }}
{{- if and $v.shard.url $v.shard.partition }}{{ fail "shard.url and shard.partition are both set; choose one" }}{{ end }}
{{- if and $v.inventory.configMapName $v.inventory.claimName }}{{ fail "inventory.configMapName and inventory.claimName are both set; choose one" }}{{ end }}
{{- if and $v.webhooks.url (not $v.webhooks.secretName) }}{{ fail "webhooks.url needs webhooks.secretName" }}{{ end }}
{{- if and $v.webhooks.secretName (not $v.webhooks.url) (or $v.shard.url $v.shard.partition) }}
{{- fail "beside a shard, set webhooks.url to replicas that serve all shards" }}
{{- end }}
{{- with $v.metrics }}
{{- if and (not .enabled) (or .secretName .serviceMonitor.enabled) }}{{ fail "metrics.secretName and metrics.serviceMonitor need metrics.enabled" }}{{ end }}
{{- if and .authorize (not .secretName) }}{{ fail "metrics.authorize needs metrics.secretName, or tokens would be sent unencrypted" }}{{ end }}
{{- if and .serviceMonitor.enabled (ne .authorize (not (empty .serviceMonitor.tokenSecretName))) }}
{{- fail "metrics.authorize and metrics.serviceMonitor.tokenSecretName need each other" }}
{{- end }}
{{- end }}

{{- $mode := include "bindery.mode" . }}
{{- range $kind := list "Deployment" "StatefulSet" }}
{{- with lookup "apps/v1" $kind $.Release.Namespace (include "bindery.name" $) }}
{{- $live := dig "metadata" "annotations" "bindery.dev/mode" $mode . }}
{{- if and (ne $live $mode) (or .spec.replicas (dig "status" "replicas" 0 .)) }}
{{- fail (printf "replicas of two modes would work on the same tenants. First stop those of %q, and wait until their Pods are gone: kubectl -n %s scale %s/%s --replicas=0" $live $.Release.Namespace (lower $kind) .metadata.name) }}
{{- end }}
{{- end }}
{{- end }}
