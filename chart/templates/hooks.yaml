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
{{- end }}

{{/* A Job that runs the target image, so an image that cannot be pulled fails before anything has changed. */}}
{{- define "underway.hook" -}}
{{- $name := printf "underway-%s" .action }}
{{- include "underway.account" (dict
  "root" .root "name" $name "rules" (printf "underway.%sRules" .action) "annotations" .annotations) }}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ $name }}
  labels: {{- include "underway.labels" .root | nindent 4 }}
  annotations: {{- merge (dict "helm.sh/hook-weight" "1") .annotations | toYaml | nindent 4 }}
spec:
  activeDeadlineSeconds: {{ .root.Values.hooks.deadlineSeconds }}
  backoffLimit: 4
  podFailurePolicy:
    rules: [{action: FailJob, onExitCodes: {operator: In, values: [65]}}]
  template:
    metadata:
      labels:
        {{- include "underway.labels" .root | nindent 8 }}
        underway.dev/component: hook
    spec:
      {{- include "underway.podSecurity" . | nindent 6 }}
      serviceAccountName: {{ $name }}
      restartPolicy: Never
      # If its node dies with the operators at zero, a second pod must start well within the deadline.
      tolerations:
        - {key: node.kubernetes.io/not-ready, operator: Exists, effect: NoExecute, tolerationSeconds: 15}
        - {key: node.kubernetes.io/unreachable, operator: Exists, effect: NoExecute, tolerationSeconds: 15}
      containers:
        - name: hook
          {{- include "underway.container" .root | nindent 10 }}
          command: [python, -m, underway.hook, {{ .action }}, {{ .subject }}]
          {{- with .root.Values.member }}
          env:
            - {name: MEMBER, value: {{ .name | quote }}}
            - {name: HUB, value: {{ .hub | quote }}}
          {{- end }}
          terminationMessagePolicy: FallbackToLogsOnError
{{- end }}

{{- if not (include "underway.alone" .) }}
{{- $cleanup := dict "helm.sh/hook-delete-policy" "before-hook-creation,hook-succeeded" }}
{{- $prepare := merge (dict "helm.sh/hook" "pre-install,pre-upgrade,pre-rollback") $cleanup }}
{{- $remove := merge (dict "helm.sh/hook" "pre-delete") $cleanup }}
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
---
{{ include "underway.hook" (dict "root" . "action" "remove" "annotations" $remove "subject" (quote .Release.Name)) }}
{{- end }}
