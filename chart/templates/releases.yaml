{{- $releases := .Values.releases | default dict }}
{{- if $releases.enabled }}
{{- if include "underway.alone" . }}{{ fail "releases.enabled: it needs an agent, which routes.alone leaves out" }}{{ end }}
{{- $name := printf "underway-releases-%s" .Release.Namespace }}
{{- $agent := list (dict "kind" "ServiceAccount" "name" "underway-agent" "namespace" .Release.Namespace) }}
# Whoever may write a Plan or a HelmChart is as good as cluster-admin.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}
  labels: {{- include "underway.labels" . | nindent 4 }}
rules:
  - {apiGroups: [""], resources: [nodes], verbs: [get, list, watch, patch]}
  - {apiGroups: [upgrade.cattle.io], resources: [plans], verbs: [get, list, watch, create, update, patch, delete, deletecollection]}
  - {apiGroups: [helm.cattle.io], resources: [helmcharts], verbs: [get, list, create, patch, delete]}
  - {apiGroups: [helm.cattle.io], resources: [helmchartconfigs], verbs: [get]}
  - {apiGroups: [batch], resources: [jobs], verbs: [get, list, delete]}
  - {apiGroups: [""], resources: [pods], verbs: [get, list]}
  - {apiGroups: [""], resources: [pods/log], verbs: [get]}
  - {apiGroups: [apps], resources: [deployments, daemonsets, statefulsets], verbs: [get, list]}
  # Helm keeps its releases in them.
  - {apiGroups: [""], resources: [secrets], verbs: [get, list]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $name }}
  labels: {{- include "underway.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $name }}}
subjects: {{ toJson $agent }}
---
{{ include "underway.grant" (dict "root" . "name" $name "namespace" "kube-system" "subjects" $agent "rules" "underway.chartValuesRules") }}
{{- end }}

{{- define "underway.chartValuesRules" -}}
# For the values of a release that has no HelmChart yet.
- {apiGroups: [""], resources: [secrets], verbs: [create, patch, delete]}
{{- end }}

{{/* Rights in one namespace, for accounts that may be in another. Takes root, name, namespace, subjects and rules. */}}
{{- define "underway.grant" -}}
{{- $metadata := dict "name" .name "namespace" .namespace "labels" (include "underway.labels" .root | fromYaml) -}}
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {{- toYaml $metadata | nindent 2 }}
rules: {{- include .rules .root | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {{- toYaml $metadata | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ .name }}}
subjects: {{ toJson .subjects }}
{{- end }}
