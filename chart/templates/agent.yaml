{{- define "underway.agentRules" -}}
- {apiGroups: [underway.dev], resources: [engines], verbs: [get, list, watch, create, patch, delete]}
- {apiGroups: [underway.dev], resources: [engines/status], verbs: [patch]}
- {apiGroups: [apps], resources: [statefulsets], verbs: [get, list, watch, create, patch, delete]}
- {apiGroups: [policy], resources: [poddisruptionbudgets], verbs: [get, list, watch, create, patch, delete]}
- {apiGroups: [networking.k8s.io], resources: [networkpolicies], verbs: [get, list, watch, create, patch]}
- {apiGroups: [""], resources: [services], verbs: [get, list, watch, create, patch, delete]}
- {apiGroups: [""], resources: [persistentvolumeclaims], verbs: [get, list, watch, create, patch, delete]}
# It creates pods as dry runs, to learn why one is refused, and to pull a Release's images.
- {apiGroups: [""], resources: [pods], verbs: [get, list, watch, create, delete]}
# It marks a pod on a dead node as not ready. The admission policy below allows it nothing else there.
- {apiGroups: [""], resources: [pods/status], verbs: [patch]}
- {apiGroups: [""], resources: [pods/exec], verbs: [get, create]}
- {apiGroups: [""], resources: [pods/log], verbs: [get]}
- {apiGroups: [""], resources: [secrets], verbs: [get, list, watch]}
- {apiGroups: [""], resources: [secrets], resourceNames: [underway-identity], verbs: [patch]}
- {apiGroups: [""], resources: [secrets], resourceNames: [underway-router-keys], verbs: [create, patch]}
- {apiGroups: [apps], resources: [deployments], verbs: [get, list, watch, create, patch, delete]}
{{- if .Values.member }}
# For its copies of the hub's credentials and data files.
- {apiGroups: [""], resources: [secrets, configmaps], verbs: [create, patch]}
{{- end }}
- {apiGroups: [batch], resources: [jobs], verbs: [get, list, watch, create, delete]}
- {apiGroups: [""], resources: [configmaps], verbs: [get, list, watch]}
- {apiGroups: [""], resources: [configmaps], resourceNames: [underway-routes, underway-tunnels], verbs: [create, patch]}
# To tell the deletion of its namespace from any other end of its pod.
- {apiGroups: [""], resources: [namespaces], verbs: [get]}
- {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
- {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [underway-agent], verbs: [get, patch]}
{{- end -}}
{{- if not (include "underway.alone" .) }}
{{ include "underway.account" (dict "root" . "name" "underway-agent" "rules" (include "underway.agentRules" .)) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: underway-agent-{{ .Release.Namespace }}
  labels: {{- include "underway.labels" . | nindent 4 }}
rules:
  # A Node shows when a drain or a shutdown is coming.
  - {apiGroups: [""], resources: [nodes], verbs: [list, watch]}
  # An offer says how much of each node is free.
  - {apiGroups: [""], resources: [pods], verbs: [list]}
  # Any Binding gets an answer, if only a refusal.
  - {apiGroups: [underway.dev], resources: [bindings], verbs: [get, list, watch, patch]}
  - {apiGroups: [underway.dev], resources: [bindings/status], verbs: [patch]}
  - {apiGroups: [""], resources: [events], verbs: [create]}
  # A namespace that is being deleted takes the agent's rights with it, and leaves nothing to withdraw.
  - {apiGroups: [""], resources: [namespaces], verbs: [get]}
  {{- $rights := printf "underway-bindings-%s" .Release.Namespace }}
  # It gives up its rights in a namespace after the last withdrawal, even if the values list none by then.
  - {apiGroups: [rbac.authorization.k8s.io], resources: [rolebindings], resourceNames: [{{ $rights }}], verbs: [get, list, watch, delete]}
  {{- $bindable := include "underway.bindable" . | fromJson }}
  {{- if or $bindable.namespaces $bindable.anywhere }}
  # The admission policy of the same name says where it may take them.
  - {apiGroups: [rbac.authorization.k8s.io], resources: [rolebindings], resourceNames: [{{ $rights }}], verbs: [create, patch]}
  - {apiGroups: [rbac.authorization.k8s.io], resources: [clusterroles], resourceNames: [{{ $rights }}], verbs: [bind]}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: underway-agent-{{ .Release.Namespace }}
  labels: {{- include "underway.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: underway-agent-{{ .Release.Namespace }}}
subjects:
  - {kind: ServiceAccount, name: underway-agent, namespace: {{ .Release.Namespace | quote }}}
---
{{- $policy := printf "underway-pod-status-%s" .Release.Namespace }}
# Whoever can change a pod's address in its status decides where Services and the API server's proxy connect.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ $policy }}
  labels: {{- include "underway.labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    namespaceSelector:
      matchLabels: {kubernetes.io/metadata.name: {{ .Release.Namespace | quote }}}
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], resources: [pods/status], operations: [UPDATE]}
  matchConditions:
    - name: by-the-agent
      expression: request.userInfo.username == 'system:serviceaccount:{{ .Release.Namespace }}:underway-agent'
  variables:
    - {name: before, expression: dyn(oldObject.status)}
    - {name: after, expression: dyn(object.status)}
  validations:
    - reason: Forbidden
      expression: >-
        oldObject.metadata.?labels[?'underway.dev/component'].orValue('') in ['router', 'masters', 'agent'] &&
        object.metadata.?labels == oldObject.metadata.?labels &&
        object.metadata.?annotations == oldObject.metadata.?annotations &&
        object.metadata.?finalizers == oldObject.metadata.?finalizers &&
        size(variables.after) == size(variables.before) &&
        variables.before.all(field, field == 'conditions' || variables.after[field] == variables.before[field]) &&
        size(variables.after.conditions) == size(variables.before.conditions) &&
        variables.after.conditions.all(each,
        each.type == 'Ready' && each.status == 'False' || each in variables.before.conditions)
      message: the agent may only mark a pod of the routers, the masters or the agent as not ready
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ $policy }}
  labels: {{- include "underway.labels" . | nindent 4 }}
spec:
  policyName: {{ $policy }}
  validationActions: [Deny]
---
{{- $member := .Values.member | default dict }}
{{ include "underway.deployment" (dict
  "root" . "component" "agent" "section" "operators" "apiAccess" true "tokens" (list "link" "router" "api" "role")
  "annotations" (include "underway.neverPruned" "1" | fromYaml)
  "env" (dict
    "HUB" (dig "hub" "" $member)
    "BINDS" (or (not $member) (dig "bindings" false $member) (not (empty (.Values.bindings | default dict).namespaces)) | toString)
    "RELEASES" (dig "enabled" false (.Values.releases | default dict) | toString))) }}
---
# For isolated roles, and for a failover that a person forces while the hub is gone.
apiVersion: v1
kind: Service
metadata:
  name: underway-agent
  namespace: {{ $.Release.Namespace | quote }}
  labels: {{- include "underway.labels" . | nindent 4 }}
spec:
  selector: {underway.dev/component: agent}
  ports:
    - {name: http, port: 8080, targetPort: http, appProtocol: tcp}
{{- end }}
