{{- if or .Values.config .Values.queuesYaml .Values.deschedulerPolicy }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: monoq-configs
  namespace: {{ .Release.Namespace }}
data:
  {{- range $key, $text := dict "monoq.conf" .Values.config "queues.yaml" .Values.queuesYaml "policy.yaml" .Values.deschedulerPolicy }}
  {{- if $text }}
  {{ $key }}: {{ ternary $text (toYaml $text) (kindIs "string" $text) | quote }}
  {{- end }}
  {{- end }}
{{- end }}
