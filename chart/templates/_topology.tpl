{{/* A map of numbers, booleans and text as a map of text, in JSON. */}}
{{- define "underway.asText" -}}
{{- $result := dict }}
{{- range $key, $value := . }}
  {{- if kindIs "bool" $value }}{{ $value = ternary "yes" "no" $value }}{{ end }}
  {{- $_ := set $result $key (kindIs "string" $value | ternary $value (mustToJson $value)) }}
{{- end }}
{{- mustToJson $result }}
{{- end }}

{{- define "underway.bytes" -}}
{{- $units := dict "M" 1e6 "G" 1e9 "T" 1e12 "Mi" 1048576 "Gi" 1073741824 "Ti" 1099511627776 }}
{{- mulf (regexFind "^[0-9.]+" .) (get $units (regexFind "[A-Za-z]+$" .)) | int64 }}
{{- end }}

{{/* The API server refuses these changes too, but only after the hooks have run. Takes path, namespace, old and new. */}}
{{- define "underway.checkChange" -}}
{{- $storage := .new.storage | default dict }}
{{- $size := $storage.size | default "1Gi" }}
{{- if ne .old.driver .new.driver }}
  {{- fail (printf "%s.driver: it cannot change from %s; add a sub-domain of another name" .path .old.driver) }}
{{- end }}
{{- if and (eq .new.driver "postgres") (ne .old.image .new.image) }}
  {{- $subdomain := lookup "underway.dev/v1alpha1" "Subdomain" .namespace .new.name }}
  {{- $present := dig "status" "record" "dataFormat" 0 $subdomain | int }}
  {{- $tag := splitList "@" .new.image | first | splitList ":" | last }}
  {{- $wanted := regexFind "pg[0-9]+" $tag | default $tag | regexFind "[0-9]+" | int }}
  {{- if and $present (ne $present $wanted) }}
    {{- fail (printf "%s.image: replication cannot span major versions, and the data is of %d; move it into a new sub-domain as the runbook OtherFormat says" .path $present) }}
  {{- end }}
{{- end }}
{{- if lt (include "underway.bytes" $size | int64) (include "underway.bytes" .old.storage.size | int64) }}
  {{- fail (printf "%s.storage.size: storage cannot shrink from %s to %s" .path .old.storage.size $size) }}
{{- end }}
{{- range $key := .new.custom | empty | ternary list (list "port" "controlPort" "selfFenceSeconds") }}
  {{- if ne (get $.old.custom $key | int) (get $.new.custom $key | int) }}
    {{- fail (printf "%s.custom.%s: it cannot change from %v; add a sub-domain of another name" $.path $key (get $.old.custom $key)) }}
  {{- end }}
{{- end }}
{{- end }}

{{/* What the values schema cannot say of a custom engine's components. Takes path and components. */}}
{{- define "underway.checkComponents" -}}
{{- $seen := dict }}
{{- $mains := 0 }}
{{- range $index, $component := .components }}
  {{- if hasKey $seen .name }}
    {{- fail (printf "%s[%d].name: %q is already the name of component %d" $.path $index .name (get $seen .name)) }}
  {{- end }}
  {{- $_ := set $seen .name $index }}
  {{- if .main }}{{ $mains = add1 $mains }}{{ end }}
{{- end }}
{{- if ne (int $mains) 1 }}{{ fail (printf "%s: exactly one needs `main: true`, not %d" .path $mains) }}{{ end }}
{{- end }}

{{/*
The annotations of an object whose deletion stops every sub-domain. Takes its sync wave: Argo CD deletes the latest
wave first, which gives the order of an uninstall even where it runs no hook for that.
*/}}
{{- define "underway.neverPruned" -}}
argocd.argoproj.io/sync-options: Prune=false
argocd.argoproj.io/sync-wave: {{ . | quote }}
kustomize.toolkit.fluxcd.io/prune: disabled
{{- end }}
