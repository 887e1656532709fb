{{- define "underway.image" -}}
{{ printf "%s:%s" .Values.image.repository (.Values.image.tag | default .Chart.AppVersion) | quote }}
{{- end }}

{{- define "underway.labels" -}}
app.kubernetes.io/name: underway
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{/* The image names its user, so the pod need not, and a cluster may assign another. */}}
{{- define "underway.podSecurity" -}}
enableServiceLinks: false
securityContext:
  runAsNonRoot: true
  seccompProfile: {type: RuntimeDefault}
{{- end }}

{{- define "underway.container" -}}
image: {{ include "underway.image" . }}
imagePullPolicy: {{ .Values.image.pullPolicy }}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
resources:
  requests: {cpu: 50m, memory: 100Mi}
{{- end }}

{{/*
Replicas of one process, on different nodes where possible. Takes root, component, section (of the
values), tokens, and optionally replicas, graceSeconds, annotations, podLabels, podAnnotations, env, ports, mounts and volumes. The pod template names no
version but the image, so that what the upgrade hook has started is what Helm then wants.
*/}}
{{- define "underway.deployment" -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: underway-{{ .component }}
  namespace: {{ .root.Release.Namespace | quote }}
  labels:
    {{- include "underway.labels" .root | nindent 4 }}
    underway.dev/component: {{ .component }}
  {{- with .annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  replicas: {{ .replicas | default 2 }}
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  minReadySeconds: {{ .minReadySeconds | default 0 }}
  selector:
    matchLabels: {underway.dev/component: {{ .component }}}
  template:
    {{- include "underway.fitted" (dict "root" .root "section" .section "template" (include "underway.pod" .)) | nindent 4 }}
{{- end }}

{{- define "underway.pod" -}}
metadata:
  labels:
    {{- include "underway.labels" .root | nindent 4 }}
    underway.dev/component: {{ .component }}
    {{- range $key, $value := .podLabels }}
    {{ $key }}: {{ $value | quote }}
    {{- end }}
  {{- $notes := .podAnnotations | default dict }}
  {{- with .root.Values.member }}{{ $_ := set $notes "underway.dev/enrolment" (.enrolment | default "" | toString) }}{{ end }}
  {{- with $notes }}
  annotations: {{ mustToJson . }}
  {{- end }}
spec:
  {{- include "underway.podSecurity" . | nindent 2 }}
  {{- if .apiAccess }}
  serviceAccountName: underway-{{ .component }}
  {{- else }}
  automountServiceAccountToken: false
  {{- end }}
  terminationGracePeriodSeconds: {{ .graceSeconds | default 15 }}
  topologySpreadConstraints:
    - maxSkew: 1
      topologyKey: kubernetes.io/hostname
      whenUnsatisfiable: ScheduleAnyway
      labelSelector:
        matchLabels: {underway.dev/component: {{ .component }}}
      matchLabelKeys: [pod-template-hash]
  containers:
    - name: {{ .component }}
      {{- include "underway.container" .root | nindent 6 }}
      command: [python, -m, underway.{{ .component }}]
      env:
        - {name: POD_NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
        - {name: POD_IP, valueFrom: {fieldRef: {fieldPath: status.podIP}}}
        {{- range $name, $value := .env }}
        - {name: {{ $name }}, value: {{ $value | quote }}}
        {{- end }}
        {{- if eq .section "operators" }}
        {{- $told := include "underway.podSettings" (.root.Values.operators | default dict) | fromJson }}
        {{- with .root.Values.imagePullSecrets }}{{ $_ := set $told "imagePullSecrets" . }}{{ end }}
        {{- $_ := set $told "internalTls" (ne (toString .root.Values.internalTls) "false") }}
        {{- /* It is for the pods that this one makes. The kubelet would expand $(NAME). */}}
        - {name: POD_SETTINGS, value: {{ mustToJson $told | replace "$" "$$" | toJson }}}
        {{- end }}
      ports:
        - {name: http, containerPort: 8080}
        {{- range $name, $port := .ports }}
        - {name: {{ $name }}, containerPort: {{ $port }}}
        {{- end }}
      readinessProbe:
        httpGet: {path: /readyz, port: http}
        periodSeconds: 1
        timeoutSeconds: 2
        failureThreshold: 5
      livenessProbe:
        httpGet: {path: /healthz, port: http}
        initialDelaySeconds: 10
        timeoutSeconds: 5
      volumeMounts:
        - {name: tokens, mountPath: /etc/underway/tokens, readOnly: true}
        {{- range .mounts }}
        - {{ toJson . }}
        {{- end }}
  volumes:
    - name: tokens
      secret:
        secretName: underway-tokens
        items:
          {{- range .tokens }}
          - {key: {{ . }}, path: {{ . }}}
          {{- end }}
    {{- range .volumes }}
    - {{ toJson . }}
    {{- end }}
{{- end }}
