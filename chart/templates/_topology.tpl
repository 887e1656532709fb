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

{{/* The API server refuses these changes too, but only after the hooks have run. Takes path, old and new. */}}
{{- define "underway.checkChange" -}}
{{- $storage := .new.storage | default dict }}
{{- $size := $storage.size | default "1Gi" }}
{{- if ne .old.driver .new.driver }}
  {{- fail (printf "%s.driver: it cannot change from %s; add a sub-domain of another name" .path .old.driver) }}
{{- end }}
{{- if lt (include "underway.bytes" $size | int64) (include "underway.bytes" .old.storage.size | int64) }}
  {{- fail (printf "%s.storage.size: storage cannot shrink from %s to %s" .path .old.storage.size $size) }}
{{- end }}
{{- if ne (.old.storage.className | default "") ($storage.className | default "") }}
  {{- fail (printf "%s.storage.className: the storage class cannot change" .path) }}
{{- end }}
{{- end }}
