{{- $monitoring := .Values.monitoring | default dict }}
{{- if $monitoring.enabled }}
{{- $labels := merge (include "underway.labels" . | fromYaml) ($monitoring.labels | default dict) }}
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: underway
  namespace: {{ $.Release.Namespace | quote }}
  labels: {{ mustToJson $labels }}
spec:
  selector:
    matchExpressions:
      - {key: underway.dev/component, operator: In, values: [masters, agent, router, ingress, executors, role]}
  podMetricsEndpoints:
    - {port: http, interval: 30s}
{{- if not (include "underway.alone" .) }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: underway-dashboard
  namespace: {{ $.Release.Namespace | quote }}
  labels: {{ merge (dict) $labels (dict "grafana_dashboard" "1") | mustToJson }}
data:
  {{- /* Grafana refuses to provision two dashboards of one UID or title, so each installation has its own. */}}
  {{- $dashboard := .Files.Get "files/dashboard.json" | mustFromJson }}
  {{- $_ := set $dashboard "uid" (printf "underway-%s" (sha256sum .Release.Namespace | trunc 12)) }}
  {{- $_ := set $dashboard "title" (printf "Underway in %s" .Release.Namespace) }}
  {{- range $dashboard.templating.list }}
    {{- if eq .name "namespace" }}
      {{- $_ := set . "current" (dict "text" $.Release.Namespace "value" $.Release.Namespace) }}
    {{- end }}
  {{- end }}
  underway-{{ .Release.Namespace }}.json: {{ mustToJson $dashboard | mustToJson }}
{{- end }}
{{- if not (or .Values.member (include "underway.alone" .)) }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: underway
  namespace: {{ $.Release.Namespace | quote }}
  labels: {{ mustToJson $labels }}
spec:
  {{- /* Each installation has its own rules, which must not also fire for its neighbours. */}}
  {{- $own := printf "namespace=%q" .Release.Namespace }}
  {{- .Files.Get "files/alerts.yaml" | replace "namespace!=\"\"" $own | fromYaml | toYaml | nindent 2 }}
{{- end }}
{{- end }}
