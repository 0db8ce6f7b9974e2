{{/* The file for --config. */}}
{{- define "bindery.settings" -}}
{{- $v := .Values }}
{{- $backends := dict }}
{{- range $name, $backend := $v.backends }}
{{- $_ := set $backends $name (printf "/etc/bindery/backend-%s/%s" $name ($backend.key | default "kubeconfig")) }}
{{- end }}
{{- /* "helm upgrade --reuse-values" can leave out a value that the installed chart did not have. */}}
{{- $endpoints := $v.endpoints | default dict }}
{{- $backendsFile := $v.backendsFile | default dict }}
{{- $own := dict
  "kubeconfig" (printf "/etc/bindery/kubeconfig/%s" $v.kubeconfig.key)
  "endpoint-kubeconfig" (and (dig "kubeconfig" "secretName" "" $endpoints) (printf "/etc/bindery/endpoints/%s" (dig "kubeconfig" "key" "kubeconfig" $endpoints)))
  "endpoint-host" $endpoints.hosts
  "workspace" $v.workspace
  "providers" $v.providers
  "leader-elect" true
  "replica-count" (ternary (max 1 $v.replicas) 0 (eq $v.mode "ActiveActive"))
  "replica-index" 0
  "shard" $v.shard.url
  "partition" $v.shard.partition
  "grace-period" (printf "%ds" (int $v.gracePeriodSeconds))
  "health-probe-bind-address" ":8081"
  "metrics-bind-address" (ternary ":8080" "0" $v.metrics.enabled)
  "metrics-cert-dir" (and $v.metrics.secretName "/etc/bindery/metrics")
  "metrics-authorize" $v.metrics.authorize
  "webhook-bind-address" (and $v.webhooks.secretName ":9443")
  "webhook-cert-dir" (and $v.webhooks.secretName "/etc/bindery/webhooks")
  "webhook-url" (and $v.webhooks.secretName (or $v.webhooks.url (printf "https://%s-webhooks.%s.svc:9443" (include "bindery.name" .) .Release.Namespace)))
  "capacity-gateway-bind-address" (and $v.gateway.secretName ":8443")
  "capacity-gateway-cert-dir" (and $v.gateway.secretName "/etc/bindery/gateway")
  "capacity-inventory" (and (or $v.inventory.configMapName $v.inventory.claimName) (printf "/etc/bindery/inventory/%s" $v.inventory.file))
  "tenancy-kubeconfig" (and $v.tenancy.kubeconfig.secretName (printf "/etc/bindery/tenancy/%s" $v.tenancy.kubeconfig.key))
  "backend" $backends
  "backends-file" (and $backendsFile.secretName (printf "/etc/bindery/backends/%s" ($backendsFile.key | default "backends.yaml")))
}}
{{- $all := mergeOverwrite (dict "log-format" "json") (deepCopy $v.settings) }}
{{- range $key, $value := $own }}
{{- if hasKey $v.settings $key }}{{ fail (printf "settings.%s is the chart's to set; see values.yaml for the value that does" $key) }}{{ end }}
{{- if $value }}{{ $_ := set $all $key $value }}{{ end }}
{{- end }}
{{- toYaml $all }}
{{- end }}

{{/* What is mounted in /etc/bindery, by the name of its folder. Whole folders are, so that a renewed file arrives. */}}
{{- define "bindery.volumes" -}}
{{- $v := .Values -}}
settings: {downwardAPI: {items: [{path: bindery.yaml, fieldRef: {fieldPath: "metadata.annotations['bindery.dev/settings']"}}]}}
{{- $secrets := dict "kubeconfig" $v.kubeconfig "endpoints" (dig "kubeconfig" dict ($v.endpoints | default dict)) "tenancy" $v.tenancy.kubeconfig "metrics" $v.metrics "webhooks" $v.webhooks "gateway" $v.gateway "backends" ($v.backendsFile | default dict) }}
{{- range $name, $backend := $v.backends }}{{ $_ := set $secrets (printf "backend-%s" $name) $backend }}{{ end }}
{{- range $name, $source := $secrets }}
{{- with $source.secretName }}
{{ $name }}: {secret: {secretName: {{ quote . }}, defaultMode: 0440}}
{{- end }}
{{- end }}
{{- with $v.inventory.configMapName }}
inventory: {configMap: {name: {{ quote . }}}}
{{- end }}
{{- with $v.inventory.claimName }}
inventory: {persistentVolumeClaim: {claimName: {{ quote . }}, readOnly: true}}
{{- end }}
{{- end }}
