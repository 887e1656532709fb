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
