{{- if not (include "underway.alone" .) }}
{{- $gateway := .Values.gateway | default dict }}
{{- $annotations := deepCopy ($gateway.annotations | default dict) }}
{{- with $gateway.host }}{{ $_ := set $annotations "underway.dev/host" . }}{{ end }}
# All that other clusters reach. Each port leads to those pods that have a port of its name.
apiVersion: v1
kind: Service
metadata:
  name: underway-gateway
  namespace: {{ $.Release.Namespace | quote }}
  labels:
    {{- include "underway.labels" . | nindent 4 }}
    underway.dev/component: gateway
  annotations: {{ mustToJson $annotations }}
spec:
  type: {{ $gateway.type | default (.Values.member | empty | ternary "ClusterIP" "LoadBalancer") }}
  selector: {{- include "underway.labels" . | nindent 4 }}
  ports:
    - {name: tunnel, port: 8444, targetPort: tunnel}
    {{- if not .Values.member }}
    - {name: link, port: 8443, targetPort: link}
    {{- end }}
---
# The agent fills it. A new router pod opens its tunnels from it, with or without the control plane.
apiVersion: v1
kind: ConfigMap
metadata:
  name: underway-tunnels
  namespace: {{ $.Release.Namespace | quote }}
  labels: {{- include "underway.labels" . | nindent 4 }}
{{- end }}
