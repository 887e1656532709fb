{{/* Not empty where Helm renders against a cluster. It is empty under `helm template`, and so under Argo CD. */}}
{{- define "underway.live" -}}
{{ if lookup "rbac.authorization.k8s.io/v1" "ClusterRole" "" "cluster-admin" }}true{{ end }}
{{- end }}

{{/* A map in JSON, without the keys that have nothing after them. */}}
{{- define "underway.given" -}}
{{- $result := dict }}
{{- range $key, $value := . }}{{ if not (kindIs "invalid" $value) }}{{ $_ := set $result $key $value }}{{ end }}{{ end }}
{{- mustToJson $result }}
{{- end }}

{{/* A section's `resources` and `pod` in JSON, as the operators read them. What is empty is left out. */}}
{{- define "underway.podSettings" -}}
{{- $result := dict }}
{{- $resources := dict }}
{{- range $kind, $amounts := .resources }}
  {{- with $amounts }}{{ $_ := set $resources $kind (include "underway.asText" . | fromJson) }}{{ end }}
{{- end }}
{{- with $resources }}{{ $_ := set $result "resources" . }}{{ end }}
{{- with include "underway.given" .pod | fromJson }}{{ $_ := set $result "pod" . }}{{ end }}
{{- mustToJson $result }}
{{- end }}

{{/*
A pod's template with the user's settings, as `fitted` in core/kube/fitting.py makes it. Takes root, section (the
name of the values), template (as YAML), and `ends` for the pod of a Job.
*/}}
{{- define "underway.fitted" -}}
{{- $settings := include "underway.podSettings" (get .root.Values .section | default dict) | fromJson }}
{{- $given := $settings.pod | default dict }}
{{- $template := fromYaml .template }}
{{- $spec := $template.spec }}
{{- $main := first $spec.containers }}

{{- $labels := $template.metadata.labels }}
{{- range $key, $_ := $given.labels }}
  {{- if hasKey $labels $key }}{{ fail (printf "%s.pod.labels.%s: Underway sets this itself" $.section $key) }}{{ end }}
{{- end }}
{{- $notes := $template.metadata.annotations | default dict }}
{{- $_ := set $notes "kubectl.kubernetes.io/default-container" $main.name }}
{{- if .ends }}
  {{- $_ := merge $labels (dict "sidecar.istio.io/inject" "false" "kuma.io/sidecar-injection" "disabled") }}
  {{- $_ := merge $notes (dict "linkerd.io/inject" "disabled" "consul.hashicorp.com/connect-inject" "false") }}
{{- end }}
{{- range $key, $value := $given.labels }}{{ $_ := set $labels $key $value }}{{ end }}
{{- range $key, $value := $given.annotations }}{{ $_ := set $notes $key $value }}{{ end }}
{{- $_ := set $template.metadata "annotations" $notes }}

{{- $resources := $settings.resources | default dict }}
{{- $requests := $resources.requests | default dict }}
{{- range $name, $amount := $main.resources.requests }}
  {{- if not (or (hasKey $requests $name) (hasKey ($resources.limits | default dict) $name)) }}{{ $_ := set $requests $name $amount }}{{ end }}
{{- end }}
{{- with $requests }}{{ $_ := set $resources "requests" . }}{{ end }}
{{- $_ := set $main "resources" $resources }}

{{- range $index, $variable := $given.env }}
  {{- range $main.env }}
    {{- if eq .name $variable.name }}{{ fail (printf "%s.pod.env[%d].name: Underway sets %s itself" $.section $index .name) }}{{ end }}
  {{- end }}
{{- end }}
{{- range $key := list "env" "volumeMounts" }}
  {{- with get $given $key }}{{ $_ := set $main $key (concat (get $main $key | default list) .) }}{{ end }}
{{- end }}
{{- range $given.sidecars }}
  {{- if not (hasKey . "securityContext") }}
    {{- $_ := set . "securityContext" (dict "allowPrivilegeEscalation" false "capabilities" (dict "drop" (list "ALL"))) }}
  {{- end }}
  {{- if $.ends }}{{ $_ := set . "restartPolicy" "Always" }}{{ end }}
  {{- $key := .restartPolicy | empty | ternary "containers" "initContainers" }}
  {{- $_ := set $spec $key (append (get $spec $key | default list) .) }}
{{- end }}
{{- range $key, $value := $given.securityContext }}
  {{- if kindIs "invalid" $value }}{{ $_ := unset $spec.securityContext $key }}{{ else }}{{ $_ := set $spec.securityContext $key $value }}{{ end }}
{{- end }}
{{- range $key, $value := omit $given "labels" "annotations" "env" "volumeMounts" "sidecars" "securityContext" }}
  {{- if has $key (list "tolerations" "volumes") }}{{ $value = concat (get $spec $key | default list) $value }}{{ end }}
  {{- $_ := set $spec $key $value }}
{{- end }}
{{- with .root.Values.imagePullSecrets }}{{ $_ := set $spec "imagePullSecrets" (uniq .) }}{{ end }}
{{- toYaml $template }}
{{- end }}
