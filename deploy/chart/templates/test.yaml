{{- if not .Values.dryRun }}
# `helm test` passes once monoq has given this pod a node, and monoq's image has run there.
apiVersion: v1
kind: Pod
metadata:
  name: monoq-test
  namespace: {{ .Release.Namespace }}
  labels: {{ toJson (.Values.testLabels | default dict) }}
  annotations:
    helm.sh/hook: test
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
spec:
  schedulerName: {{ include "monoq.schedulerName" . | quote }}
  restartPolicy: Never
  automountServiceAccountToken: false
  imagePullSecrets: {{ toJson .Values.imagePullSecrets }}
  nodeSelector: {{ toJson .Values.nodeSelector }}
  tolerations: {{ toJson .Values.tolerations }}
  securityContext:
    runAsNonRoot: true
    runAsUser: 65532
    runAsGroup: 65532
    seccompProfile: {type: RuntimeDefault}
  containers:
    # It requests nothing, so that it starts in a full cluster and evicts nothing for room.
    - name: version
      image: {{ printf "%s:%s" .Values.image.repository (.Values.image.tag | default .Chart.AppVersion) | quote }}
      imagePullPolicy: {{ .Values.image.pullPolicy }}
      args: [--version]
      securityContext:
        allowPrivilegeEscalation: false
        readOnlyRootFilesystem: true
        capabilities: {drop: [ALL]}
{{- end }}
