{{- $monitoring := .Values.monitoring | default dict }}
{{- if $monitoring.enabled }}
{{- $labels := merge (include "underway.labels" . | fromYaml) ($monitoring.labels | default dict) }}
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: underway
  labels: {{ mustToJson $labels }}
spec:
  selector:
    matchExpressions:
      - {key: underway.dev/component, operator: In, values: [masters, agent, router, ingress, executors, role]}
  podMetricsEndpoints:
    - {port: http, interval: 30s}
{{- if not (or .Values.member (include "underway.alone" .)) }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: underway
  labels: {{ mustToJson $labels }}
spec:
  {{- /* Each installation has its own rules, which must not also fire for its neighbours. */}}
  {{- $own := printf "namespace=%q" .Release.Namespace }}
  {{- .Files.Get "files/alerts.yaml" | replace "namespace!=\"\"" $own | fromYaml | toYaml | nindent 2 }}
{{- end }}
{{- end }}
