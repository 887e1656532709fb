{{/* Dotted numbers in a form that sorts as text. Those that are left out count as 0. */}}
{{- define "underway.sortable" -}}
{{- range slice (concat (splitList "." .) (list "0" "0" "0")) 0 4 }}{{ printf "%019d." (atoi .) }}{{ end }}
{{- end }}

{{/* A sub-domain's datasets in JSON, without empty keys. It fails where `underway validate` does. Takes path and entry. */}}
{{- define "underway.datasets" -}}
{{- $entry := .entry }}
{{- $tag := splitList "@" $entry.image | first | splitList "/" | last | splitList ":" | rest | join ":" }}
{{- $runs := regexFind "^v?[0-9]+(\\.[0-9]+)*($|[^0-9A-Za-z])" $tag | regexFind "[0-9]+(\\.[0-9]+)*" }}
{{- $goesWith := dict
  "file" (list "configMap" "image") "pullSecret" (list "image" "loader") "plainHttp" (list "image") "command" (list "loader") }}
{{- $result := dict }}
{{- range $name, $given := $entry.datasets }}
  {{- $path := printf "%s.datasets.%s" $.path $name }}
  {{- if not (regexMatch "^[a-z]([-a-z0-9]{0,18}[a-z0-9])?$" $name) }}
    {{- fail (printf "%s: a name has at most 20 of a-z, 0-9 and -, with a letter first and no - last" $path) }}
  {{- end }}
  {{- $kinds := keys (pick $given.from "configMap" "image" "loader") }}
  {{- if ne (len $kinds) 1 }}{{ fail (printf "%s.from: give exactly one of configMap, image and loader" $path) }}{{ end }}
  {{- range $setting, $with := $goesWith }}
    {{- if and (hasKey $given.from $setting) (not (has (first $kinds) $with)) }}
      {{- fail (printf "%s.from.%s: it goes only with %s" $path $setting (join " or " $with)) }}
    {{- end }}
  {{- end }}
  {{- if $given.from.loader }}
    {{- range $setting, $value := omit $given "version" "from" "minEngineVersion" "timeoutSeconds" }}
      {{- if $value }}{{ fail (printf "%s.%s: a loader of your own does not read it" $path $setting) }}{{ end }}
    {{- end }}
  {{- else if eq $entry.driver "custom" }}
    {{- fail (printf "%s.from: the custom driver has no built-in loader; give a loader of your own" $path) }}
  {{- end }}
  {{- with $given.minEngineVersion }}
    {{- $needs := printf "%s.minEngineVersion: version %s needs engine %s or later" $path $given.version . }}
    {{- if not $runs }}
      {{- fail (printf "%s, and the tag of %s gives no version" $needs $entry.image) }}
    {{- else if lt (include "underway.sortable" $runs) (include "underway.sortable" .) }}
      {{- fail (printf "%s, and %s is earlier" $needs $entry.image) }}
    {{- end }}
  {{- end }}
  {{- $dataset := dict }}
  {{- range $key, $value := $given }}
    {{- if not (kindIs "invalid" $value) }}{{ $_ := set $dataset $key $value }}{{ end }}
  {{- end }}
  {{- $_ := set $result $name $dataset }}
{{- end }}
{{- mustToJson $result }}
{{- end }}
