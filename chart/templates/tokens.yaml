{{- $kept := (lookup "v1" "Secret" .Release.Namespace "underway-tokens").data | default dict -}}
# link: agent to masters. router: agent to routers. api: the command line to the masters.
apiVersion: v1
kind: Secret
metadata:
  name: underway-tokens
  labels: {{- include "underway.labels" . | nindent 4 }}
data:
  {{- range list "link" "router" "api" }}
  {{ . }}: {{ get $kept . | default (randAlphaNum 48 | b64enc) }}
  {{- end }}
