{{- $authority := .Values.tls.caBundle | b64enc }}
{{- if not .Values.tls.secretName }}
{{- /* An upgrade keeps the certificate, so that running pods and the new bundle still agree. */}}
{{- $data := dig "data" dict (lookup "v1" "Secret" .Release.Namespace "monoq-tls") }}
{{- if not $data }}
{{- $ca := genCA "monoq" 3650 }}
{{- $name := printf "monoq.%s.svc" .Release.Namespace }}
{{- $pair := genSignedCert $name (list "127.0.0.1") (list $name "localhost") 3650 $ca }}
{{- $data = dict "ca.crt" (b64enc $ca.Cert) "tls.crt" (b64enc $pair.Cert) "tls.key" (b64enc $pair.Key) }}
{{- end }}
{{- $authority = get $data "ca.crt" }}
apiVersion: v1
kind: Secret
metadata:
  name: monoq-tls
  namespace: {{ .Release.Namespace }}
type: kubernetes.io/tls
data: {{ toJson $data }}
{{- end }}
{{- if and .Values.admission.enabled (not .Values.dryRun) }}
{{- $selector := .Values.admission.namespaceSelector | default dict }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: monoq
  annotations: {{ toJson .Values.tls.webhookAnnotations }}
webhooks:
  - name: admit.monoq.dev
    admissionReviewVersions: [v1]
    sideEffects: None
    failurePolicy: {{ .Values.admission.failurePolicy }}
    timeoutSeconds: 5
    clientConfig:
      {{- if $authority }}
      caBundle: {{ $authority }}
      {{- end }}
      {{- if .Values.admission.url }}
      url: {{ .Values.admission.url | quote }}
      {{- else }}
      service: {name: monoq, namespace: {{ .Release.Namespace }}, path: /admit}
      {{- end }}
    namespaceSelector:
      matchLabels: {{ toJson ($selector.matchLabels | default dict) }}
      matchExpressions:
        - {{ include "monoq.exempt" . }}
        {{- range $selector.matchExpressions }}
        - {{ toJson . }}
        {{- end }}
    matchConditions:
      - name: not-monoq
        expression: request.userInfo.username != '{{ include "monoq.user" . }}'
    rules:
      - {operations: [CREATE], apiGroups: [""], apiVersions: [v1], resources: [pods]}
      - {operations: [CREATE], apiGroups: [monoq.dev], apiVersions: ["*"], resources: [applications]}
      - operations: [CREATE, UPDATE]
        apiGroups: ["", apps, batch]
        apiVersions: [v1]
        resources:
          [replicationcontrollers, deployments, replicasets, statefulsets, daemonsets, jobs, cronjobs]
{{- end }}
