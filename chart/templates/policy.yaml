{{- if not (or .Values.member (include "underway.alone" .)) }}
{{- $name := printf "underway-subdomains-%s" .Release.Namespace }}
# The topology-operator would undo a hand edit at once, but perhaps after it has begun a rollout.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ $name }}
  labels: {{- include "underway.labels" . | nindent 4 }}
spec:
  failurePolicy: Ignore
  matchConstraints:
    resourceRules:
      - {apiGroups: [underway.dev], apiVersions: [v1alpha1], resources: [subdomains], operations: [CREATE, UPDATE]}
  matchConditions:
    - name: by-someone-else-in-this-namespace
      expression: >-
        request.namespace == '{{ .Release.Namespace }}' &&
        request.userInfo.username != 'system:serviceaccount:{{ .Release.Namespace }}:underway-masters'
  variables:
    - name: owned
      expression: >-
        oldObject != null &&
        oldObject.metadata.?labels[?'app.kubernetes.io/managed-by'].orValue('') == 'underway' &&
        oldObject.metadata.?labels[?'underway.dev/subdomain'].orValue('') == oldObject.metadata.name
    - name: willBeOwned
      expression: >-
        object.metadata.?labels[?'app.kubernetes.io/managed-by'].orValue('') == 'underway' &&
        object.metadata.?labels[?'underway.dev/subdomain'].orValue('') == object.metadata.name
  validations:
    - expression: >-
        variables.owned == variables.willBeOwned || authorizer.group('underway.dev').resource('topologies')
        .namespace(request.namespace).check('patch').allowed()
      message: the labels that give a Subdomain to the Topology need the right to patch the Topology
    - expression: "!variables.owned || object.spec == oldObject.spec"
      messageExpression: >-
        object.metadata.name + ' belongs to the Topology {{ .Release.Name }}; change its entry under
        topology.subdomains in the Helm values, and run `underway install -f VALUES` or sync them'
    {{- if ne (dig "layout" "" (.Values.topology | default dict) | toString) "isolated" }}
    - expression: >-
        object.spec.layout != 'isolated' || (oldObject != null && oldObject.spec.layout == 'isolated')
      message: "spec.layout: the masters may run isolated roles only where topology.layout is isolated"
    {{- end }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ $name }}
  labels: {{- include "underway.labels" . | nindent 4 }}
spec:
  policyName: {{ $name }}
  validationActions: [Deny]
{{- end }}
