{{- $v := .Values }}
{{- $active := eq $v.mode "ActiveActive" }}
{{- /* Calls still arrive for a moment after a Pod has left its Service. */}}
{{- $lingers := and (or $v.webhooks.secretName $v.gateway.secretName) (semverCompare ">=1.30.0-0" .Capabilities.KubeVersion.Version) }}
{{- $volumes := include "bindery.volumes" . | fromYaml -}}
apiVersion: apps/v1
kind: {{ ternary "StatefulSet" "Deployment" $active }}
metadata:
  name: {{ include "bindery.name" . | quote }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "bindery.labels" . | nindent 4 }}
  annotations:
    bindery.dev/mode: {{ include "bindery.mode" . | quote }}
spec:
  replicas: {{ $v.replicas }}
  {{- if $active }}
  serviceName: {{ include "bindery.name" . | quote }}
  podManagementPolicy: Parallel
  {{- else }}
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  {{- end }}
  minReadySeconds: 5
  selector:
    matchLabels: {{- include "bindery.selector" . | nindent 6 }}
  template:
    metadata:
      labels: {{- merge (include "bindery.labels" . | fromYaml) $v.podLabels | toYaml | nindent 8 }}
      # In a ConfigMap, wrong settings would also reach the old Pods of a rollout that has stalled.
      annotations: {{- merge (dict "bindery.dev/settings" (include "bindery.settings" . | trim)) $v.podAnnotations | toYaml | nindent 8 }}
    spec:
      # Bindery talks to kcp, and needs nothing of the cluster that it runs in.
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: {{ add $v.gracePeriodSeconds 20 }}
      securityContext: {{- toYaml $v.podSecurityContext | nindent 8 }}
      {{- range $key, $value := pick $v "imagePullSecrets" "priorityClassName" "nodeSelector" "tolerations" "affinity" }}
      {{- if $value }}
      {{ $key }}: {{ toJson $value }}
      {{- end }}
      {{- end }}
      {{- if not $v.affinity }}
      affinity:
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
          - weight: 100
            podAffinityTerm:
              topologyKey: kubernetes.io/hostname
              labelSelector:
                matchLabels: {{- include "bindery.selector" . | nindent 18 }}
      {{- end }}
      containers:
      - name: bindery
        image: {{ printf "%s%s%s" $v.image.repository (and $v.image.tag (print ":" $v.image.tag)) (and $v.image.digest (print "@" $v.image.digest)) | quote }}
        imagePullPolicy: {{ $v.image.pullPolicy }}
        args: [serve]
        # As variables, these also reach "doctor" and "status" under "kubectl exec".
        env:
        - {name: BINDERY_CONFIG, value: /etc/bindery/settings/bindery.yaml}
        {{- if $active }}
        - name: BINDERY_REPLICA_INDEX
          valueFrom:
            fieldRef: {fieldPath: "metadata.labels['apps.kubernetes.io/pod-index']"}
        {{- end }}
        {{- range $v.extraEnv }}
        - {{ toJson . }}
        {{- end }}
        ports:
        - {name: probes, containerPort: 8081}
        {{- if $v.metrics.enabled }}
        - {name: metrics, containerPort: 8080}
        {{- end }}
        {{- if $v.webhooks.secretName }}
        - {name: webhooks, containerPort: 9443}
        {{- end }}
        {{- if $v.gateway.secretName }}
        - {name: gateway, containerPort: 8443}
        {{- end }}
        startupProbe:
          httpGet: {path: /healthz, port: probes}
          periodSeconds: 2
          timeoutSeconds: 2
          failureThreshold: 150
        livenessProbe:
          httpGet: {path: /healthz, port: probes}
          timeoutSeconds: 5
          failureThreshold: 6
        # Not /readyz: a new standby fails that until it leads and has published, which the rollout would wait for.
        readinessProbe:
          httpGet: {path: /readyz/serving, port: probes}
          periodSeconds: 5
          timeoutSeconds: 5
        {{- if $lingers }}
        lifecycle:
          preStop: {sleep: {seconds: 5}}
        {{- end }}
        terminationMessagePolicy: FallbackToLogsOnError
        resources: {{- toYaml $v.resources | nindent 10 }}
        securityContext:
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities: {drop: [ALL]}
        volumeMounts:
        {{- range $name, $_ := $volumes }}
        - {name: {{ $name }}, mountPath: /etc/bindery/{{ $name }}, readOnly: true}
        {{- end }}
        {{- range $v.extraVolumeMounts }}
        - {{ toJson . }}
        {{- end }}
      volumes:
      {{- range $name, $source := $volumes }}
      - {{ set $source "name" $name | toJson }}
      {{- end }}
      {{- range $v.extraVolumes }}
      - {{ toJson . }}
      {{- end }}
