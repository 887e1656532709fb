{{- define "underway.image" -}}
{{ printf "%s:%s" .Values.image.repository (.Values.image.tag | default .Chart.AppVersion) | quote }}
{{- end }}

{{- define "underway.labels" -}}
app.kubernetes.io/name: underway
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "underway.podSecurity" -}}
enableServiceLinks: false
securityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532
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
Two replicas of one process, on different nodes where possible. Takes root, component, tokens, and
optionally env, ports, mounts and volumes. The pod template names no version but the image, so that what the
upgrade hook has started is what Helm then wants.
*/}}
{{- define "underway.deployment" -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: underway-{{ .component }}
  labels:
    {{- include "underway.labels" .root | nindent 4 }}
    underway.dev/component: {{ .component }}
spec:
  replicas: 2
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  minReadySeconds: {{ .minReadySeconds | default 0 }}
  selector:
    matchLabels: {underway.dev/component: {{ .component }}}
  template:
    metadata:
      labels:
        {{- include "underway.labels" .root | nindent 8 }}
        underway.dev/component: {{ .component }}
      {{- with .root.Values.member }}
      annotations: {underway.dev/enrolment: {{ .enrolment | quote }}}
      {{- end }}
    spec:
      {{- include "underway.podSecurity" . | nindent 6 }}
      {{- if .apiAccess }}
      serviceAccountName: underway-{{ .component }}
      {{- else }}
      automountServiceAccountToken: false
      {{- end }}
      terminationGracePeriodSeconds: 15
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {underway.dev/component: {{ .component }}}
          matchLabelKeys: [pod-template-hash]
      containers:
        - name: {{ .component }}
          {{- include "underway.container" .root | nindent 10 }}
          command: [python, -m, underway.{{ .component }}]
          env:
            - {name: POD_NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
            - {name: POD_IP, valueFrom: {fieldRef: {fieldPath: status.podIP}}}
            {{- range $name, $value := .env }}
            - {name: {{ $name }}, value: {{ $value | quote }}}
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
