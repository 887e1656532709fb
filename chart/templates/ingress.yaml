{{- $routes := .Values.routes | default dict }}
{{- if or $routes.enabled $routes.alone }}
{{- $service := $routes.service | default dict }}
{{- $template := $routes.template | default dict }}
{{- $authority := $routes.destinationCA | default dict }}
{{- if and $template.configMap $template.file }}{{ fail "routes.template: give configMap or file, not both" }}{{ end }}
{{- $name := printf "underway-ingress-%s" .Release.Namespace }}
{{- if $routes.alone }}
{{- include "underway.checkAlone" . }}
{{- /* A rollback renders nothing, and so needs a hook for the same check. */}}
{{ include "underway.hook" (dict "root" . "action" "alone" "subject" (quote .Release.Name) "annotations" (dict
  "helm.sh/hook" "pre-rollback" "helm.sh/hook-delete-policy" "before-hook-creation,hook-succeeded")) }}
---
{{- end }}
{{ include "underway.account" (dict "root" . "name" "underway-ingress" "rules" "underway.ingressRules") }}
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
    metadata:
      labels:
        {{- include "underway.labels" . | nindent 8 }}
        underway.dev/component: ingress
    spec:
      {{- include "underway.podSecurity" . | nindent 6 }}
      serviceAccountName: underway-ingress
      terminationGracePeriodSeconds: 45
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {underway.dev/component: ingress}
          matchLabelKeys: [pod-template-hash]
      containers:
        - name: ingress
          {{- /* It writes to /var/lib/haproxy, and a plain `kubectl drain` refuses pods with an emptyDir. */}}
          {{- $container := include "underway.container" . | fromYaml }}
          {{- $_ := set $container.securityContext "readOnlyRootFilesystem" false }}
          {{- toYaml $container | nindent 10 }}
          command: [python, -m, underway.ingress]
          terminationMessagePolicy: FallbackToLogsOnError
          env:
            - {name: POD_NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
            - {name: POD_IP, valueFrom: {fieldRef: {fieldPath: status.podIP}}}
            {{- /* The kubelet would expand $(NAME). */}}
            - {name: ROUTER_SETTINGS, value: {{ include "underway.routerSettings" . | replace "$" "$$" | toJson }}}
            {{- with $template.configMap }}
            - {name: TEMPLATE_CONFIG_MAP, value: {{ . | quote }}}
            - {name: TEMPLATE_KEY, value: {{ $template.key | default "haproxy-config.template" | quote }}}
            {{- end }}
            {{- with $template.file }}
            - {name: TEMPLATE_FILE, value: {{ . | quote }}}
            {{- end }}
          ports:
            - {name: http, containerPort: 8080}
            - {name: routes-http, containerPort: 8000}
            - {name: routes-https, containerPort: 8443}
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 1
            timeoutSeconds: 2
            failureThreshold: 5
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            initialDelaySeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          volumeMounts:
            - {name: tokens, mountPath: /etc/underway/tokens, readOnly: true}
            {{- if $routes.defaultCertificate }}
            - {name: default-certificate, mountPath: /etc/underway/default-certificate, readOnly: true}
            {{- end }}
            {{- if $authority.configMap }}
            - {name: destination-ca, mountPath: /etc/underway/destination-ca, readOnly: true}
            {{- end }}
      volumes:
        - name: tokens
          downwardAPI:
            items: [{path: uid, fieldRef: {fieldPath: metadata.uid}}]
        {{- with $routes.defaultCertificate }}
        {{- /* Optional, since its issuer may need a route to be served first. */}}
        - name: default-certificate
          secret: {secretName: {{ . | quote }}, optional: true}
        {{- end }}
        {{- with $authority.configMap }}
        {{- /* Not optional: without it, re-encrypted traffic would go to anybody. */}}
        - name: destination-ca
          configMap:
            name: {{ . | quote }}
            items: [{key: {{ $authority.key | default "ca.crt" | quote }}, path: ca.crt}]
        {{- end }}
---
apiVersion: v1
kind: Service
metadata:
  name: underway-ingress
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
  labels: {{- include "underway.labels" . | nindent 4 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {underway.dev/component: ingress}
{{- end }}
