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
