# The agent fills it. A new router pod starts from it, with or without the control plane.
apiVersion: v1
kind: ConfigMap
metadata:
  name: underway-routes
  labels: {{- include "underway.labels" . | nindent 4 }}
---
{{ include "underway.deployment" (dict
  "root" . "component" "router" "tokens" (list "router") "minReadySeconds" 1 "ports" (dict "tunnel" 8444)
  "mounts" (list
    (dict "name" "tunnels" "mountPath" "/etc/underway/tunnels" "readOnly" true)
    (dict "name" "identity" "mountPath" "/etc/underway/identity" "readOnly" true)
    (dict "name" "routes" "mountPath" "/etc/underway/routes" "readOnly" true))
  "volumes" (list
    (dict "name" "tunnels" "configMap" (dict "name" "underway-tunnels" "optional" true))
    (dict "name" "identity" "secret" (dict "secretName" "underway-identity" "defaultMode" 288))
    (dict "name" "routes" "configMap" (dict "name" "underway-routes" "optional" true)))) }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: underway-router
  labels: {{- include "underway.labels" . | nindent 4 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {underway.dev/component: router}
