{{- define "underway.executorsRules" -}}
- {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
- {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [underway-executors], verbs: [get, patch]}
{{- end }}

{{- define "underway.executorsJobRules" -}}
- {apiGroups: [upgrade.cattle.io], resources: [plans], verbs: [get, list, watch]}
- {apiGroups: [upgrade.cattle.io], resources: [plans/status], verbs: [patch]}
- {apiGroups: [helm.cattle.io], resources: [helmcharts], verbs: [get, list, watch]}
- {apiGroups: [helm.cattle.io], resources: [helmcharts/status], verbs: [patch]}
- {apiGroups: [batch], resources: [jobs], verbs: [get, list, watch, create, patch, delete]}
- {apiGroups: [""], resources: [pods], verbs: [list, watch]}
- {apiGroups: [""], resources: [secrets], verbs: [get, list, watch, create, delete]}
{{- end }}

{{- $releases := .Values.releases | default dict }}
{{- if $releases.executors }}
{{- if not $releases.enabled }}{{ fail "releases.executors: it needs releases.enabled" }}{{ end }}
{{- $name := printf "underway-executors-%s" .Release.Namespace }}
{{- $executors := list (dict "kind" "ServiceAccount" "name" "underway-executors" "namespace" .Release.Namespace) }}
{{ include "underway.account" (dict "root" . "name" "underway-executors" "rules" (include "underway.executorsRules" .)) }}
---
{{ include "underway.grant" (dict "root" . "name" $name "namespace" "kube-system" "subjects" $executors "rules" "underway.executorsJobRules") }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}
  labels: {{- include "underway.labels" . | nindent 4 }}
rules:
  - {apiGroups: [""], resources: [nodes], verbs: [get, list, watch, patch]}
  # To notice the real controllers.
  - {apiGroups: [apps], resources: [deployments], verbs: [list]}
  - {apiGroups: [apiextensions.k8s.io], resources: [customresourcedefinitions], verbs: [get, create]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $name }}
  labels: {{- include "underway.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $name }}}
subjects: {{ toJson $executors }}
{{- if ne .Release.Namespace "kube-system" }}
---
# For the Jobs. Its fixed name also keeps a second set of executors out of the cluster.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: underway-executors
  namespace: kube-system
  labels: {{- include "underway.labels" . | nindent 4 }}
{{- end }}
---
# A chart may hold anything.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: underway-executors
  labels: {{- include "underway.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-admin}
subjects:
  - {kind: ServiceAccount, name: underway-executors, namespace: kube-system}
---
{{ include "underway.deployment" (dict
  "root" . "component" "executors" "section" "operators" "apiAccess" true "tokens" (list "api")
  "env" (dict
    "IMAGE" (include "underway.image" . | trimAll "\"")
    "IMAGE_PULL_POLICY" .Values.image.pullPolicy
    "HELM_IMAGE" ($releases.helmImage | default "alpine/helm:3.19.0"))) }}
{{- end }}
