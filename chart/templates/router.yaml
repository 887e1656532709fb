{{- if not (include "underway.alone" .) }}
# The agent fills it. A new router pod starts from it, with or without the control plane.
apiVersion: v1
kind: ConfigMap
metadata:
  name: underway-routes
  namespace: {{ $.Release.Namespace | quote }}
  labels: {{- include "underway.labels" . | nindent 4 }}
---
# The agent fills this one too, with the keys by which routers reach sealed engines.
apiVersion: v1
kind: Secret
metadata:
  name: underway-router-keys
  namespace: {{ $.Release.Namespace | quote }}
  labels: {{- include "underway.labels" . | nindent 4 }}
---
{{- $mounts := list (dict "name" "routes" "mountPath" "/etc/underway/routes" "readOnly" true) }}
{{- $volumes := list (dict "name" "routes" "configMap" (dict "name" "underway-routes" "optional" true)) }}
{{- $mounts = append $mounts (dict "name" "tunnels" "mountPath" "/etc/underway/tunnels" "readOnly" true) }}
{{- $volumes = append $volumes (dict "name" "tunnels" "configMap" (dict "name" "underway-tunnels" "optional" true)) }}
{{- $mounts = append $mounts (dict "name" "identity" "mountPath" "/etc/underway/identity" "readOnly" true) }}
{{- $volumes = append $volumes (dict "name" "identity" "secret" (dict "secretName" "underway-identity")) }}
{{- $mounts = append $mounts (dict "name" "keys" "mountPath" "/etc/underway/keys" "readOnly" true) }}
{{- $volumes = append $volumes (dict "name" "keys" "secret" (dict "secretName" "underway-router-keys" "optional" true)) }}
{{- $drain := (.Values.router | default dict).drainSeconds | default 300 | int }}
{{- $env := dict "DRAIN_SECONDS" $drain }}
{{- /* Optional, so that a missing Secret keeps no router from serving the other sub-domains. */}}
{{- with (.Values.router | default dict).tlsSecret }}
  {{- $_ := set $env "TLS_SECRET" . }}
  {{- $mounts = append $mounts (dict "name" "client-tls" "mountPath" "/etc/underway/client-tls" "readOnly" true) }}
  {{- $volumes = append $volumes (dict "name" "client-tls" "secret" (dict "secretName" . "optional" true)) }}
{{- end }}
{{- /* The annotation tells the agent that these routers take TLS, and the label puts them behind the pools' Services. */}}
{{ include "underway.deployment" (dict
  "root" . "component" "router" "section" "router" "replicas" (.Values.router | default dict).replicas
  "tokens" (list "router") "minReadySeconds" 1 "graceSeconds" (add $drain 10) "ports" (dict "tunnel" 8444)
  "podLabels" (dict "underway.dev/pools" "true") "podAnnotations" (dict "underway.dev/tls" "true") "env" $env "mounts" $mounts "volumes" $volumes) }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: underway-router
  namespace: {{ $.Release.Namespace | quote }}
  labels: {{- include "underway.labels" . | nindent 4 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {underway.dev/component: router}
{{- end }}
