{{- define "underway.prepareRules" -}}
- {apiGroups: [apps], resources: [deployments], verbs: [get, list, patch]}
- {apiGroups: [""], resources: [pods], verbs: [list]}
- {apiGroups: [""], resources: [secrets], resourceNames: [underway-authority], verbs: [get]}
- {apiGroups: [""], resources: [secrets], resourceNames: [underway-identity, underway-tokens], verbs: [get, patch]}
- {apiGroups: [""], resources: [secrets], resourceNames: [underway-join], verbs: [get, patch, delete]}
- {apiGroups: [""], resources: [secrets], verbs: [create]}
{{- end }}

{{- define "underway.removeRules" -}}
- {apiGroups: [underway.dev], resources: [topologies], resourceNames: [{{ .Release.Name | quote }}], verbs: [get, delete]}
- {apiGroups: [underway.dev], resources: [releases], verbs: [list, patch]}
- {apiGroups: [apps], resources: [deployments], resourceNames: [underway-agent], verbs: [get, patch, delete]}
- {apiGroups: [""], resources: [pods], verbs: [list]}
- {apiGroups: [""], resources: [configmaps], resourceNames: [underway-no-hooks], verbs: [get]}
{{- end }}

{{- define "underway.ownJobRules" -}}
- {apiGroups: [""], resources: [pods], verbs: [get]}
- {apiGroups: [batch], resources: [jobs], resourceNames: [{{ . }}], verbs: [patch]}
{{- end }}

{{- define "underway.hookPod" -}}
metadata:
  labels:
    {{- include "underway.labels" .root | nindent 4 }}
    underway.dev/component: hook
spec:
  {{- include "underway.podSecurity" . | nindent 2 }}
  serviceAccountName: underway-{{ .action }}
  restartPolicy: Never
  # If its node dies with the operators at zero, a second pod must start well within the deadline.
  tolerations:
    - {key: node.kubernetes.io/not-ready, operator: Exists, effect: NoExecute, tolerationSeconds: 15}
    - {key: node.kubernetes.io/unreachable, operator: Exists, effect: NoExecute, tolerationSeconds: 15}
  containers:
    - name: hook
      {{- include "underway.container" .root | nindent 6 }}
      command: [python, -m, underway.hook, {{ .action }}, {{ .subject }}]
      env:
        - {name: POD_NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
        {{- with .root.Values.imagePullSecrets }}
        - {name: PULL_SECRETS, value: "{{ range uniq . }}{{ .name }} {{ end }}"}
        {{- end }}
        {{- with .root.Values.member }}
        - {name: MEMBER, value: {{ .name | quote }}}
        - {name: HUB, value: {{ .hub | quote }}}
        {{- end }}
      terminationMessagePolicy: FallbackToLogsOnError
{{- end }}

{{/* A Job that runs the target image, so an image that cannot be pulled fails before anything has changed. */}}
{{- define "underway.hook" -}}
{{- $name := printf "underway-%s" .action }}
{{- $template := include "underway.fitted" (dict "root" .root "section" "operators" "ends" true "template" (include "underway.hookPod" .)) }}
{{- $job := $name }}
{{- /* A Job cannot be changed, and a tool that only applies the manifests deletes none. */}}
{{- if not (include "underway.live" .) }}{{ $job = printf "%s-%s" $name (sha256sum $template | trunc 8) }}{{ end }}
{{- $rules := include (printf "underway.%sRules" .action) .root }}
{{- $rules = printf "%s\n%s" $rules (include "underway.ownJobRules" $job) }}
{{- include "underway.account" (dict "root" .root "name" $name "rules" $rules "annotations" .annotations) }}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ $job }}
  namespace: {{ .root.Release.Namespace | quote }}
  labels: {{- include "underway.labels" .root | nindent 4 }}
  annotations: {{- merge (dict "helm.sh/hook-weight" "1") .annotations | toYaml | nindent 4 }}
spec:
  activeDeadlineSeconds: {{ .root.Values.hooks.deadlineSeconds }}
  backoffLimit: 4
  # Only an indexed Job can be told that it is complete while an injected sidecar still runs.
  completionMode: Indexed
  completions: 1
  podFailurePolicy:
    rules: [{action: FailJob, onExitCodes: {operator: In, values: [65]}}]
  template: {{- $template | nindent 4 }}
{{- end }}

{{- if not (include "underway.alone" .) }}
{{- $cleanup := dict "helm.sh/hook-delete-policy" "before-hook-creation,hook-succeeded" }}
{{- $prepare := merge (dict "helm.sh/hook" "pre-install,pre-upgrade,pre-rollback") $cleanup }}
{{- $remove := merge (dict "helm.sh/hook" "pre-delete") $cleanup }}
{{- /* If Helm takes over from a tool that has applied the ConfigMap below, a hook of that name removes it. */}}
{{- $marker := lookup "v1" "ConfigMap" .Release.Namespace "underway-no-hooks" | empty | ternary "post-delete" "post-install,post-upgrade,post-delete" }}
{{- $crdRole := printf "underway-prepare-%s" .Release.Namespace }}
{{ include "underway.hook" (dict "root" . "action" "prepare" "annotations" $prepare "subject" (include "underway.image" .)) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $crdRole }}
  annotations: {{- toYaml $prepare | nindent 4 }}
rules:
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    resourceNames: [topologies.underway.dev, subdomains.underway.dev, engines.underway.dev, clusters.underway.dev, bindings.underway.dev, releases.underway.dev]
    verbs: [get, create, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $crdRole }}
  annotations: {{- toYaml $prepare | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $crdRole }}}
subjects:
  - {kind: ServiceAccount, name: underway-prepare, namespace: {{ .Release.Namespace | quote }}}
{{- /* Argo CD would run the uninstall hook even for a deletion that is to leave everything running. */}}
{{- if include "underway.live" . }}
---
# Helm never has this beside the Job below. Whoever applies all that a dry run on the server renders does.
apiVersion: v1
kind: ConfigMap
metadata:
  name: underway-no-hooks
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "underway.labels" . | nindent 4 }}
  annotations: {{- merge (dict "helm.sh/hook" $marker) $cleanup | toYaml | nindent 4 }}
data:
  purpose: While this is here, the uninstall hook does nothing. Do not delete it.
---
{{ include "underway.hook" (dict "root" . "action" "remove" "annotations" $remove "subject" (quote .Release.Name)) }}
{{- end }}
{{- end }}
