{{/* Not empty where the release is the ingress and nothing else. */}}
{{- define "underway.alone" -}}
{{ if (.Values.routes | default dict).alone }}true{{ end }}
{{- end }}

{{/* Not empty where this release has installed the object. Takes root and object. */}}
{{- define "underway.owns" -}}
{{- $owner := dig "metadata" "annotations" dict .object }}
{{- if and (eq (get $owner "meta.helm.sh/release-name") .root.Release.Name) (eq (get $owner "meta.helm.sh/release-namespace") .root.Release.Namespace) }}true{{ end }}
{{- end }}

{{/* Such an upgrade would take the operators away from engines that they still run. */}}
{{- define "underway.checkAlone" -}}
{{- if (.Values.topology | default dict).subdomains }}{{ fail "routes.alone: it leaves no room for topology.subdomains; say routes.enabled instead" }}{{ end }}
{{- if .Values.member }}{{ fail "routes.alone: a member needs its agent; say routes.enabled instead" }}{{ end }}
{{- $live := lookup "apps/v1" "Deployment" .Release.Namespace "underway-agent" }}
{{- if .Capabilities.APIVersions.Has "underway.dev/v1alpha1" }}
  {{- $live = or $live (lookup "underway.dev/v1alpha1" "Topology" .Release.Namespace "").items }}
{{- end }}
{{- if $live }}
  {{- fail "routes.alone: it would replace the topology that runs in this namespace; say routes.enabled instead, or uninstall first" }}
{{- end }}
{{- end }}

{{/* The router's settings as a map of text, in JSON. Takes the root. */}}
{{- define "underway.routerSettings" -}}
{{- $result := dict "ROUTER_SERVICE_NAME" (printf "underway-%s" .Release.Namespace) }}
{{- range $name, $value := .Values.routes.env }}
  {{- $_ := set $result $name (kindIs "string" $value | ternary $value (mustToJson $value)) }}
{{- end }}
{{- mustToJson (merge (dict "ROUTER_SERVICE_HTTP_PORT" "8000" "ROUTER_SERVICE_HTTPS_PORT" "8443") $result) }}
{{- end }}

{{- define "underway.ingressRules" -}}
- {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
- {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [underway-ingress], verbs: [get, patch]}
{{- with (.Values.routes.template | default dict).configMap }}
- {apiGroups: [""], resources: [configmaps], resourceNames: [{{ . | quote }}], verbs: [get]}
{{- end }}
{{- end }}

{{- define "underway.aloneRules" -}}
- {apiGroups: [apps], resources: [deployments], resourceNames: [underway-agent], verbs: [get]}
{{- end }}

{{- define "underway.ingressPod" -}}
{{- $routes := .Values.routes }}
{{- $template := $routes.template | default dict }}
{{- $authority := $routes.destinationCA | default dict -}}
metadata:
  labels:
    {{- include "underway.labels" . | nindent 4 }}
    underway.dev/component: ingress
spec:
  {{- include "underway.podSecurity" . | nindent 2 }}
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
      {{- toYaml $container | nindent 6 }}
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
{{- end }}
