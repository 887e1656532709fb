{{/* Where the agent may take the rights that Bindings need, as JSON: in `namespaces`, or nearly `anywhere`. */}}
{{- define "underway.bindable" -}}
{{- $listed := (.Values.bindings | default dict).namespaces | default list }}
{{- $anywhere := and (dig "bindings" false (.Values.member | default dict)) (empty $listed) }}
{{- range (.Values.topology | default dict).subdomains }}{{ $listed = concat $listed (.bindableFrom | default list) }}{{ end }}
{{- /* Version 0.2.0 made no RoleBindings. The upgrade from it must be able to withdraw what it has bound. */}}
{{- if lookup "rbac.authorization.k8s.io/v1" "ClusterRoleBinding" "" (printf "underway-binder-%s" .Release.Namespace) }}
  {{- if .Capabilities.APIVersions.Has "underway.dev/v1alpha1/Binding" }}
    {{- range $binding := (lookup "underway.dev/v1alpha1" "Binding" "" "").items }}
      {{- if and (eq .spec.subdomain.namespace $.Release.Namespace) .metadata.finalizers }}
        {{- range dig "status" "conditions" list . }}
          {{- if and (eq .type "Ready") (ne .reason "NotBindable") }}{{ $listed = append $listed $binding.metadata.namespace }}{{ end }}
        {{- end }}
      {{- end }}
    {{- end }}
  {{- end }}
{{- end }}
{{- dict "namespaces" ($listed | uniq | sortAlpha) "anywhere" $anywhere | toJson }}
{{- end }}

{{- if not (include "underway.alone" .) }}
{{- $name := printf "underway-bindings-%s" .Release.Namespace }}
{{- $bindable := include "underway.bindable" . | fromJson }}
{{- $live := include "underway.live" . }}
# The agent binds this role to itself in each namespace that has a Binding in force.
# Under Helm it is a hook, so that it outlasts a rollback to 0.2.0, which may have Bindings to withdraw.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}
  {{- if $live }}
  annotations:
    helm.sh/hook: pre-install,pre-upgrade,pre-rollback
    helm.sh/hook-delete-policy: before-hook-creation
  {{- end }}
rules:
  - {apiGroups: [""], resources: [secrets], verbs: [get, create, patch, delete]}
  - {apiGroups: [apps], resources: [deployments, statefulsets, daemonsets], verbs: [get, list, watch, patch]}
  - {apiGroups: [batch], resources: [cronjobs], verbs: [get, list, watch, patch]}
{{- if $live }}
---
# Helm deletes a hook's object only for another hook. Other tools would take this one for the one above.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}
  annotations:
    helm.sh/hook: post-delete
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
{{- end }}
---
# This deletes or empties the role that version 0.2.0 gave the agent in every namespace.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: underway-binder-{{ .Release.Namespace }}
  annotations:
    helm.sh/hook: post-upgrade,post-rollback{{ if $live }},post-delete{{ end }}
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
rules: []
---
# It is there even with no list, so that no change of the values leaves the agent's right without it.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ $name }}
  labels: {{- include "underway.labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: [rbac.authorization.k8s.io], apiVersions: [v1], resources: [rolebindings], operations: [CREATE, UPDATE]}
  matchConditions:
    - name: by-the-agent
      expression: request.userInfo.username == 'system:serviceaccount:{{ .Release.Namespace }}:underway-agent'
  validations:
    - reason: Forbidden
      expression: >-
        request.namespace in {{ toJson $bindable.namespaces }}
        {{- if $bindable.anywhere }} ||
        request.namespace == '{{ .Release.Namespace }}' ||
        !request.namespace.startsWith('kube-') &&
        !authorizer.serviceAccount(request.namespace, 'underway-agent').group('underway.dev').resource('engines')
        .namespace(request.namespace).check('create').allowed()
        {{- end }}
      messageExpression: >-
        'the values of the Underway in {{ .Release.Namespace }} give its agent no rights in ' + request.namespace +
        '; add that namespace to bindings.namespaces'
    - reason: Forbidden
      expression: >-
        object.roleRef.kind == 'ClusterRole' && object.roleRef.name == '{{ $name }}' &&
        object.?subjects.orValue([]).all(each, each.kind == 'ServiceAccount' &&
        each.name == 'underway-agent' && each.namespace == '{{ .Release.Namespace }}')
      message: the agent may bind only the role {{ $name }}, and only to itself
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ $name }}
  labels: {{- include "underway.labels" . | nindent 4 }}
spec:
  policyName: {{ $name }}
  validationActions: [Deny]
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
