{{- $routes := .Values.routes | default dict }}
{{- if or $routes.enabled $routes.alone }}
{{- /* Not in crds/, from where Helm would install it on OpenShift too, and would never upgrade it. */}}
{{- $present := lookup "apiextensions.k8s.io/v1" "CustomResourceDefinition" "" "routes.route.openshift.io" }}
{{- $ours := include "underway.owns" (dict "root" . "object" $present) }}
{{- if or $ours (not (or $present (.Capabilities.APIVersions.Has "route.openshift.io/v1"))) }}
{{- $crd := .Files.Get "files/route-crd.yaml" | fromYaml }}
{{- /* Every Route in the cluster would go with it. */}}
{{- $keep := dict "helm.sh/resource-policy" "keep" "argocd.argoproj.io/sync-options" "Prune=false,Delete=false" "kustomize.toolkit.fluxcd.io/prune" "disabled" }}
{{- $_ := set $crd.metadata "annotations" (merge (dict) $keep ($crd.metadata.annotations | default dict)) }}
{{ toYaml $crd }}
{{- /* It stays with the CRD, for other releases too, and so may be there from a release that has gone. */}}
{{- $role := lookup "rbac.authorization.k8s.io/v1" "ClusterRole" "" "underway-ingress:edit-routes" }}
{{- if or (not $role) (include "underway.owns" (dict "root" . "object" $role)) }}
---
# Nothing for view, which may not read Secrets: a Route can hold a private key.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: underway-ingress:edit-routes
  labels:
    {{- include "underway.labels" . | nindent 4 }}
    rbac.authorization.k8s.io/aggregate-to-admin: "true"
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
  annotations: {{ mustToJson $keep }}
rules:
  - apiGroups: [route.openshift.io]
    resources: [routes]
    verbs: [get, list, watch, create, update, patch, delete, deletecollection]
{{- end }}
{{- end }}
{{- end }}
