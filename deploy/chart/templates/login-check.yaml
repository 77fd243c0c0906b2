{{- if (.Values.login | default (dict "enabled" true)).enabled }}
# Helm goes on after it has failed to create an object, so it would grant the rights of login.yaml
# without their policies. It stops after a hook has failed, so these try that first. They allow all.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: monoq-install-check
  annotations:
    helm.sh/hook: pre-install,pre-upgrade
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
spec:
  failurePolicy: Ignore
  matchConstraints:
    resourceRules:
      - operations: [CREATE]
        apiGroups: [certificates.k8s.io]
        apiVersions: [v1]
        resources: [certificatesigningrequests]
  validations:
    - expression: "true"
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: monoq-install-check
  annotations:
    helm.sh/hook: pre-install,pre-upgrade
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
spec:
  policyName: monoq-install-check
  validationActions: [Audit]
{{- end }}
