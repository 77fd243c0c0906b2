{{- define "monoq.labels" -}}
{app.kubernetes.io/name: monoq}
{{- end }}

{{- define "monoq.user" -}}
system:serviceaccount:{{ .Release.Namespace }}:monoq
{{- end }}

{{- define "monoq.secret" -}}
{{ .Values.tls.secretName | default "monoq-tls" }}
{{- end }}

{{/* An entry of matchExpressions. */}}
{{- define "monoq.exempt" -}}
{key: kubernetes.io/metadata.name, operator: NotIn, values: [kube-system, {{ .Release.Namespace | quote }}]}
{{- end }}

{{/* Selects the governed namespaces. */}}
{{- define "monoq.governed" -}}
{{- $selector := .Values.admission.namespaceSelector | default dict -}}
matchLabels: {{ toJson ($selector.matchLabels | default dict) }}
matchExpressions:
  - {{ include "monoq.exempt" . }}
  {{- range $selector.matchExpressions }}
  - {{ toJson . }}
  {{- end }}
{{- end }}

{{/* The first of scheduler_names. */}}
{{- define "monoq.schedulerName" -}}
{{- $found := regexFind "(?m)^[^#/\\n]*scheduler_names\\s*[=:]\\s*[\\[(]\\s*\"[^\"]+" (toString .Values.config) -}}
{{ .Values.admission.schedulerName | default (regexFind "[^\"]+$" $found) | default "monoq" }}
{{- end }}

{{/* The kinds of job besides batch Job, as a JSON list of group, plural and patched. */}}
{{- define "monoq.jobKinds" -}}
{{- $kinds := list -}}
{{- range $group, $plurals := dict
    "jobset.x-k8s.io" "jobsets"
    "ray.io" "rayclusters rayjobs rayservices"
    "kubeflow.org" "jaxjobs mpijobs paddlejobs pytorchjobs tfjobs xgboostjobs"
    "trainer.kubeflow.org" "trainjobs"
    "sparkoperator.k8s.io" "sparkapplications"
    "workload.codeflare.dev" "appwrappers" -}}
  {{- range splitList " " $plurals -}}
    {{- $kinds = append $kinds (dict "group" $group "plural" . "patched" true) -}}
  {{- end -}}
{{- end -}}
{{- $kinds = append $kinds (dict "group" "leaderworkerset.x-k8s.io" "plural" "leaderworkersets") -}}
{{- $kinds = append $kinds (dict "group" "batch.volcano.sh" "plural" "jobs" "patched" true) -}}
{{- range .Values.jobKinds -}}
  {{- $kinds = append $kinds (dict
      "group" (required "each of jobKinds needs a group" .group)
      "plural" (required "each of jobKinds needs a plural" .plural)
      "patched" (ne (toString .suspends) "false")) -}}
{{- end -}}
{{- toJson $kinds -}}
{{- end }}

{{/* The rules of a webhook or policy that match those kinds. */}}
{{- define "monoq.jobRules" -}}
{{- $plurals := dict -}}
{{- range include "monoq.jobKinds" . | fromJsonArray -}}
  {{- $_ := set $plurals .group (append (get $plurals .group | default list) .plural | uniq) -}}
{{- end -}}
{{- range $group, $names := $plurals }}
- {operations: [CREATE, UPDATE], apiGroups: [{{ quote $group }}], apiVersions: ["*"], resources: {{ toJson $names }}}
{{- end }}
{{- end }}

{{/* Takes the chart's context, the certificate's authority and a path. */}}
{{- define "monoq.webhook" -}}
admissionReviewVersions: [v1]
sideEffects: NoneOnDryRun
timeoutSeconds: 5
clientConfig:
  {{- if .authority }}
  caBundle: {{ .authority }}
  {{- end }}
  {{- if .top.Values.admission.url }}
  url: {{ print (trimSuffix "/admit" .top.Values.admission.url) .path | quote }}
  {{- else }}
  service: {name: monoq, namespace: {{ .top.Release.Namespace }}, path: {{ .path }}}
  {{- end }}
{{- end }}
