{{- $routes := .Values.routes | default dict }}
{{- if or $routes.enabled $routes.alone }}
{{- /* Not in crds/, from where Helm would install it on OpenShift too, and would never upgrade it. */}}
{{- $present := lookup "apiextensions.k8s.io/v1" "CustomResourceDefinition" "" "routes.route.openshift.io" }}
{{- $owner := dig "metadata" "annotations" dict $present }}
{{- $ours := and (eq (get $owner "meta.helm.sh/release-name") .Release.Name) (eq (get $owner "meta.helm.sh/release-namespace") .Release.Namespace) }}
{{- if or $ours (not (or $present (.Capabilities.APIVersions.Has "route.openshift.io/v1"))) }}
{{- $crd := .Files.Get "files/route-crd.yaml" | fromYaml }}
{{- /* Every Route in the cluster would go with it. */}}
{{- $keep := dict "helm.sh/resource-policy" "keep" "argocd.argoproj.io/sync-options" "Prune=false,Delete=false" }}
{{- $_ := set $crd.metadata "annotations" (merge $keep ($crd.metadata.annotations | default dict)) }}
{{ toYaml $crd }}
{{- end }}
{{- end }}
