{{- define "underway.mastersRules" -}}
- {apiGroups: [underway.dev], resources: [topologies, releases], verbs: [get, list, watch, patch]}
- {apiGroups: [underway.dev], resources: [subdomains], verbs: [get, list, watch, create, patch, delete]}
- {apiGroups: [underway.dev], resources: [topologies/status, subdomains/status, clusters/status, releases/status], verbs: [patch]}
- {apiGroups: [underway.dev], resources: [clusters], verbs: [get, list, watch]}
- {apiGroups: [""], resources: [secrets], verbs: [get, list, watch, create, patch]}
# For a release's manifests, and their pinned copy.
- {apiGroups: [""], resources: [configmaps], verbs: [get, list, create, delete]}
- {apiGroups: [""], resources: [persistentvolumeclaims], verbs: [list]}
- {apiGroups: [apps], resources: [deployments], verbs: [get, list, watch, delete]}
{{- if eq (dig "layout" "" (.Values.topology | default dict) | toString) "isolated" }}
- {apiGroups: [apps], resources: [deployments], verbs: [create, patch]}
- {apiGroups: [""], resources: [pods], verbs: [get]}
{{- end }}
- {apiGroups: [""], resources: [events], verbs: [create]}
# To tell the deletion of its namespace from any other end of its pod.
- {apiGroups: [""], resources: [namespaces], verbs: [get]}
- {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
- {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [underway-masters], verbs: [get, patch]}
{{- end -}}
{{- if not (or .Values.member (include "underway.alone" .)) }}
{{ include "underway.account" (dict "root" . "name" "underway-masters" "rules" (include "underway.mastersRules" .)) }}
---
{{ include "underway.deployment" (dict
  "root" . "component" "masters" "section" "operators" "apiAccess" true "tokens" (list "link" "api" "role")
  "ports" (dict "link" 8443) "env" (dict "TOPOLOGY" .Release.Name)) }}
---
apiVersion: v1
kind: Service
metadata:
  name: underway-masters
  namespace: {{ $.Release.Namespace | quote }}
  labels: {{- include "underway.labels" . | nindent 4 }}
spec:
  selector: {underway.dev/component: masters}
  ports:
    # It carries TLS too, which a mesh would reject if it went by the port's name.
    - {name: http, port: 8080, targetPort: http, appProtocol: tcp}
{{- end }}
