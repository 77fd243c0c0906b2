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
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: monoq
  annotations: {{ toJson .Values.tls.webhookAnnotations }}
webhooks:
  - name: admit.monoq.dev
    {{- include "monoq.webhook" (dict "top" . "authority" $authority "path" "/admit") | nindent 4 }}
    failurePolicy: {{ .Values.admission.failurePolicy }}
    # The stamp is sealed for the template as other webhooks leave it.
    reinvocationPolicy: IfNeeded
    namespaceSelector:
      {{- include "monoq.governed" . | nindent 6 }}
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
  - name: jobs.monoq.dev
    {{- include "monoq.webhook" (dict "top" . "authority" $authority "path" "/admit") | nindent 4 }}
    # A job that slips by waits as pending pods, so nothing would be gained by refusing it.
    failurePolicy: Ignore
    # An operator's own webhook may write the job back without its suspend field.
    reinvocationPolicy: IfNeeded
    namespaceSelector:
      {{- include "monoq.governed" . | nindent 6 }}
    matchConditions:
      - name: not-monoq
        expression: request.userInfo.username != '{{ include "monoq.user" . }}'
    rules:
      {{- include "monoq.jobRules" . | trim | nindent 6 }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: monoq
  annotations: {{ toJson .Values.tls.webhookAnnotations }}
webhooks:
  # Holds to their quota the pods that get a node, or grow, without monoq.
  - name: quota.monoq.dev
    {{- include "monoq.webhook" (dict "top" . "authority" $authority "path" "/validate") | nindent 4 }}
    failurePolicy: {{ .Values.admission.failurePolicy }}
    namespaceSelector:
      {{- include "monoq.governed" . | nindent 6 }}
    matchConditions:
      - name: not-monoq
        expression: request.userInfo.username != '{{ include "monoq.user" . }}'
      - name: goes-round-monoq
        expression: >-
          request.kind.kind == 'Binding' || request.?subResource.orValue('') == 'resize' ||
          (oldObject == null
            ? object.spec.?nodeName.orValue('') != '' ||
              object.spec.schedulerName != '{{ include "monoq.schedulerName" . }}'
            : object.spec.containers.map(each, each.?resources) !=
              oldObject.spec.containers.map(each, each.?resources))
    rules:
      - operations: [CREATE, UPDATE]
        apiGroups: [""]
        apiVersions: [v1]
        resources: [pods, pods/binding, pods/resize, bindings]
  - name: configuration.monoq.dev
    {{- include "monoq.webhook" (dict "top" . "authority" $authority "path" "/validate") | nindent 4 }}
    # Or nobody could correct the configuration while monoq is down.
    failurePolicy: Ignore
    namespaceSelector:
      matchLabels: {kubernetes.io/metadata.name: {{ .Release.Namespace | quote }}}
    matchConditions:
      - name: read-by-monoq
        expression: >-
          request.name in ['monoq-configs', 'yunikorn-configs', 'yunikorn-defaults',
                           'descheduler-policy-configmap', 'descheduler']
    rules:
      - {operations: [CREATE, UPDATE], apiGroups: [""], apiVersions: [v1], resources: [configmaps]}
{{- end }}
