{{- $routes := .Values.routes | default dict }}
{{- if or $routes.enabled $routes.alone }}
{{- $service := $routes.service | default dict }}
{{- $template := $routes.template | default dict }}
{{- if and $template.configMap $template.file }}{{ fail "routes.template: give configMap or file, not both" }}{{ end }}
{{- $name := printf "underway-ingress-%s" .Release.Namespace }}
{{- if $routes.alone }}
{{- include "underway.checkAlone" . }}
{{- /* A rollback renders nothing, and Argo CD renders without the cluster, so they need a hook for that check. */}}
{{ include "underway.hook" (dict "root" . "action" "alone" "subject" (quote .Release.Name) "annotations" (dict
  "helm.sh/hook" (include "underway.live" . | empty | ternary "pre-install,pre-upgrade,pre-rollback" "pre-rollback") "helm.sh/hook-delete-policy" "before-hook-creation,hook-succeeded")) }}
---
{{- end }}
{{ include "underway.account" (dict "root" . "name" "underway-ingress" "rules" (include "underway.ingressRules" .)) }}
---
# No Secrets: the owner of an externalCertificate grants that one.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}
  labels: {{- include "underway.labels" . | nindent 4 }}
rules:
  - {apiGroups: [route.openshift.io], resources: [routes], verbs: [list, watch]}
  - {apiGroups: [route.openshift.io], resources: [routes/status], verbs: [patch]}
  - {apiGroups: [discovery.k8s.io], resources: [endpointslices], verbs: [list, watch]}
  - {apiGroups: [""], resources: [events], verbs: [create]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $name }}
  labels: {{- include "underway.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $name }}}
subjects:
  - {kind: ServiceAccount, name: underway-ingress, namespace: {{ .Release.Namespace | quote }}}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: underway-ingress
  namespace: {{ $.Release.Namespace | quote }}
  labels:
    {{- include "underway.labels" . | nindent 4 }}
    underway.dev/component: ingress
spec:
  replicas: {{ $routes.replicas | default 2 }}
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  minReadySeconds: 1
  selector:
    matchLabels: {underway.dev/component: ingress}
  template:
    {{- include "underway.fitted" (dict "root" . "section" "routes" "template" (include "underway.ingressPod" .)) | nindent 4 }}
---
apiVersion: v1
kind: Service
metadata:
  name: underway-ingress
  namespace: {{ $.Release.Namespace | quote }}
  labels:
    {{- include "underway.labels" . | nindent 4 }}
    underway.dev/component: ingress
  annotations: {{ mustToJson ($service.annotations | default dict) }}
spec:
  {{- $type := $service.type | default "ClusterIP" }}
  type: {{ $type }}
  {{- if ne $type "ClusterIP" }}
  externalTrafficPolicy: {{ $service.externalTrafficPolicy | default "Cluster" }}
  {{- end }}
  selector: {underway.dev/component: ingress}
  ports:
    - {name: http, port: 80, targetPort: routes-http}
    - {name: https, port: 443, targetPort: routes-https}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: underway-ingress
  namespace: {{ $.Release.Namespace | quote }}
  labels: {{- include "underway.labels" . | nindent 4 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {underway.dev/component: ingress}
{{- end }}
