{{- if not (include "underway.alone" .) }}
{{- /* The agent may write to other namespaces while any is listed, and while it has Bindings to withdraw. */}}
{{- $binds := dig "bindings" false (.Values.member | default dict) }}
{{- range (.Values.topology | default dict).subdomains }}{{ if .bindableFrom }}{{ $binds = true }}{{ end }}{{ end }}
{{- if .Capabilities.APIVersions.Has "underway.dev/v1alpha1/Binding" }}
  {{- range (lookup "underway.dev/v1alpha1" "Binding" "" "").items }}
    {{- if and (eq .spec.subdomain.namespace $.Release.Namespace) .metadata.finalizers }}
      {{- range dig "status" "conditions" list . }}
        {{- if and (eq .type "Ready") (ne .reason "NotBindable") }}{{ $binds = true }}{{ end }}
      {{- end }}
    {{- end }}
  {{- end }}
{{- end }}
{{- $name := printf "underway-binder-%s" .Release.Namespace }}
# A hook, so that a rollback can give these rights but not take them: it cannot see what is still bound.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}
  annotations:
    helm.sh/hook: pre-install,pre-upgrade{{ if $binds }},pre-rollback{{ end }}
    helm.sh/hook-delete-policy: before-hook-creation
rules:
  {{- if $binds }}
  - {apiGroups: [""], resources: [secrets], verbs: [get, create, patch, delete]}
  - {apiGroups: [apps], resources: [deployments, statefulsets, daemonsets], verbs: [get, list, watch, patch]}
  - {apiGroups: [batch], resources: [cronjobs], verbs: [get, list, watch, patch]}
  {{- else }} []
  {{- end }}
---
# Helm deletes a hook's object only for another hook.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}
  annotations:
    helm.sh/hook: post-delete
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $name }}
  labels: {{- include "underway.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $name }}}
subjects:
  - {kind: ServiceAccount, name: underway-agent, namespace: {{ .Release.Namespace | quote }}}
---
# For other servicebinding.io controllers, which take a Binding as a provisioned service.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: underway-binding-reader-{{ .Release.Namespace }}
  labels:
    {{- include "underway.labels" . | nindent 4 }}
    servicebinding.io/controller: "true"
rules:
  - {apiGroups: [underway.dev], resources: [bindings], verbs: [get, list, watch]}
{{- end }}
