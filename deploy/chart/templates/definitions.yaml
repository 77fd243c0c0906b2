{{- /*
Helm installs crds/ once, and never upgrades or deletes it, so nothing that Helm does can take users'
Applications away. The API server drops the fields that a stale definition lacks, so refuse one.
*/}}

{{- /* Takes `wanted`, `found` and `path`, and gives the paths of the parts that `found` lacks.
The API server adds defaults, and a newer release may have added more. */}}
{{- define "monoq.lacking" -}}
{{- $found := .found }}{{ $path := .path -}}
{{- if ne (kindIs "map" .wanted) (kindIs "map" $found) -}}
  {{- print $path " " -}}
{{- else if kindIs "map" .wanted -}}
  {{- range $key, $part := omit .wanted "description" -}}
    {{- include "monoq.lacking" (dict "wanted" $part "found" (get $found $key) "path" (print $path "." $key)) -}}
  {{- end -}}
{{- else if and (kindIs "slice" .wanted) (kindIs "slice" $found) -}}
  {{- range $part := .wanted -}}
    {{- $lacking := print $path " " -}}
    {{- range $other := $found -}}
      {{- $its := include "monoq.lacking" (dict "wanted" $part "found" $other "path" $path) -}}
      {{- if and $lacking (or (not $its) (eq (len $found) 1)) }}{{ $lacking = $its }}{{ end -}}
    {{- end -}}
    {{- $lacking -}}
  {{- end -}}
{{- else if ne (toJson .wanted) (toJson $found) -}}
  {{- print $path " " -}}
{{- end -}}
{{- end }}

{{- $wanted := .Files.Get "crds/application.yaml" | fromYaml }}
{{- $found := lookup $wanted.apiVersion $wanted.kind "" $wanted.metadata.name }}
{{- $cure := "Helm does not upgrade definitions, so run this from the top of monoq's source, and try again:\n\n  kubectl apply -f deploy/chart/crds\n" }}
{{- if $found }}
{{- with include "monoq.lacking" (dict "wanted" $wanted.spec "found" $found.spec "path" "spec") }}
{{- fail (printf "the cluster's definition %s is not this release's, and differs in %s. %s" $wanted.metadata.name (first (splitList " " .)) $cure) }}
{{- end }}
{{- /* Without a cluster, as in `helm template`, no lookup finds anything. */}}
{{- else if and .Release.IsUpgrade (lookup "v1" "Namespace" "" .Release.Namespace) }}
{{- fail (printf "the cluster has no definition %s. %s" $wanted.metadata.name $cure) }}
{{- end }}
