{{- if not (include "underway.alone" .) }}
# Whoever is bound to it can run status, why, history, wait, queue and ui. The chart binds nobody.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: underway-onlooker
  namespace: {{ $.Release.Namespace | quote }}
  labels: {{- include "underway.labels" . | nindent 4 }}
rules:
  - {apiGroups: [underway.dev], resources: [topologies, subdomains, engines, clusters, releases, bindings], verbs: [get, list, watch]}
  - {apiGroups: [""], resources: [pods, services, events], verbs: [get, list]}
  - {apiGroups: [""], resources: [namespaces], verbs: [get]}
  - {apiGroups: [""], resources: [configmaps], resourceNames: [underway-routes], verbs: [get]}
  - {apiGroups: [apps], resources: [deployments], verbs: [get, list]}
  - {apiGroups: [batch], resources: [jobs], verbs: [list]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [underway-masters], verbs: [get]}
  {{- if not .Values.member }}
  # For the live figures. That token opens nothing else, and an order would also need the verb create.
  - {apiGroups: [""], resources: [secrets], resourceNames: [underway-onlooker], verbs: [get]}
  - {apiGroups: [""], resources: [services/proxy], resourceNames: ["underway-masters:8080", "https:underway-masters:8080"], verbs: [get]}
  {{- end }}
{{- end }}
