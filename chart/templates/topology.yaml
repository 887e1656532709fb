{{- if not (include "underway.alone" .) }}
{{- $live := dict }}
{{- if .Capabilities.APIVersions.Has "underway.dev/v1alpha1" }}
  {{- $topology := lookup "underway.dev/v1alpha1" "Topology" .Release.Namespace .Release.Name }}
  {{- range dig "spec" "subdomains" list $topology }}{{ $_ := set $live .name . }}{{ end }}
{{- end }}
{{- $values := .Values.topology | default dict }}
{{- if not (or .Values.member (kindIs "slice" $values.subdomains)) }}
  {{- fail "topology.subdomains: it is not given, which would stop every sub-domain; pass your values with -f, or say [] if you mean it" }}
{{- end }}
{{- $seen := dict }}
{{- $entries := list }}
{{- $bytes := 0 }}
{{- range $index, $given := $values.subdomains }}
  {{- $path := printf "topology.subdomains[%d]" $index }}
  {{- if hasKey $seen .name }}
    {{- fail (printf "%s.name: %q is already the name of entry %d" $path .name (get $seen .name)) }}
  {{- end }}
  {{- $_ := set $seen .name $index }}
  {{- with get $live .name }}{{ include "underway.checkChange" (dict "path" $path "namespace" $.Release.Namespace "old" . "new" $given) }}{{ end }}
  {{- with .custom }}{{ include "underway.checkComponents" (dict "path" (printf "%s.custom.components" $path) "components" .components) }}{{ end }}
  {{- $entry := omit $given "config" "resources" "pod" "storage" "datasets" "bindableFrom" "constraints" "perCluster" }}
  {{- $entry = merge (include "underway.given" $entry | fromJson) (include "underway.podSettings" $given | fromJson) }}
  {{- range $key := list "service" "readService" }}
    {{- with get $entry $key }}{{ $_ := set $entry $key (include "underway.given" . | fromJson) }}{{ end }}
  {{- end }}
  {{- with $entry.pool }}
    {{- $pool := include "underway.given" . | fromJson }}
    {{- with $pool.service }}{{ $_ := set $pool "service" (include "underway.given" . | fromJson) }}{{ end }}
    {{- $_ := set $entry "pool" $pool }}
  {{- end }}
  {{- $clusters := dict }}
  {{- range $cluster, $there := .perCluster }}
    {{- $own := include "underway.podSettings" $there | fromJson }}
    {{- with $there.storage }}{{ $_ := set $own "storage" . }}{{ end }}
    {{- $_ := set $clusters $cluster $own }}
  {{- end }}
  {{- with $clusters }}{{ $_ := set $entry "perCluster" . }}{{ end }}
  {{- $constraints := list }}
  {{- range .constraints }}{{ $constraints = append $constraints (toStrings .) }}{{ end }}
  {{- with $constraints }}{{ $_ := set $entry "constraints" . }}{{ end }}
  {{- with .bindableFrom }}{{ $_ := set $entry "bindableFrom" . }}{{ end }}
  {{- if .datasets }}
    {{- $_ := set $entry "datasets" (include "underway.datasets" (dict "path" $path "entry" $given) | fromJson) }}
  {{- end }}
  {{- with .storage }}{{ $_ := set $entry "storage" . }}{{ end }}
  {{- with .config }}{{ $_ := set $entry "config" (include "underway.asText" . | fromJson) }}{{ end }}
  {{- if eq (toString $.Values.internalTls) "false" }}{{ $_ := set $entry "internalTls" false }}{{ end }}
  {{- $entries = append $entries $entry }}
  {{- /* The API server adds defaults, and notes who owns each field. */}}
  {{- $bytes = add $bytes (len (mustToJson $entry)) 480 }}
{{- end }}
{{- range $index, $entry := $entries }}
  {{- if and (dig "pool" "enabled" false $entry) (hasKey $seen (print .name "-pool")) }}
    {{- fail (printf "topology.subdomains[%d].pool: its Service needs the name %s-pool, which another sub-domain has" $index .name) }}
  {{- end }}
{{- end }}
{{- if gt $bytes 1572864 }}
  {{- fail (printf "topology.subdomains: they come to about %d KiB, and etcd takes 1536 for one Topology; move some to a topology in another namespace" (div $bytes 1024)) }}
{{- end }}
{{- with .Values.member }}
  {{- if not (and .name .hub) }}{{ fail "member: it needs a name and a hub, which `underway join` gives" }}{{ end }}
  {{- if $entries }}{{ fail "topology.subdomains: a member has none of its own; they belong in the hub's values" }}{{ end }}
{{- else }}
apiVersion: underway.dev/v1alpha1
kind: Topology
metadata:
  name: {{ .Release.Name | quote }}
  namespace: {{ $.Release.Namespace | quote }}
  labels: {{- include "underway.labels" . | nindent 4 }}
  annotations: {{- include "underway.neverPruned" "2" | nindent 4 }}
spec:
  operatorVersion: {{ .Chart.AppVersion | quote }}
  layout: {{ $values.layout | default "compact" }}
  {{- /* Not toYaml: it prints nothing when it fails, which would remove every sub-domain. */}}
  subdomains:
    {{- range $entries }}
    - {{ mustToJson . }}
    {{- else }} []
    {{- end }}
{{- end }}
{{- end }}
