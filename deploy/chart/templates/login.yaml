{{- /* An upgrade with --reuse-values may have no such values. */}}
{{- $login := .Values.login | default (dict "enabled" true "groups" (list "system:authenticated")) }}
{{- if $login.enabled }}
# What `kubectl monoq` needs; see docs/kubectl.md. Its caller logs in with a
# CertificateSigningRequest, in which the API server records who they are.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: monoq-logins
spec:
  matchConstraints:
    resourceRules:
      - operations: [CREATE, DELETE]
        apiGroups: [certificates.k8s.io]
        apiVersions: [v1]
        resources: [certificatesigningrequests]
  matchConditions:
    - name: not-a-kubelet
      expression: >-
        !request.userInfo.?groups.orValue([]).exists(g, g in ['system:nodes', 'system:bootstrappers'])
  variables:
    - name: creates
      expression: request.operation == 'CREATE'
    - name: isLogin
      expression: "(variables.creates ? object : oldObject).spec.signerName == 'monoq.dev/login'"
    - name: scope
      expression: object.metadata.?labels[?'monoq.dev/login'].orValue('')
  validations:
    - expression: >-
        !variables.creates || !variables.isLogin ||
        authorizer.group('').resource('pods').namespace(variables.scope).check('list').allowed()
      message: to log in to monoq, you must be allowed to list pods
      reason: Forbidden
    # The right below lets everyone create requests. Only those who could fetch a certificate keep it.
    - expression: >-
        !variables.creates || variables.isLogin || ['get', 'list'].exists(verb,
        authorizer.group('certificates.k8s.io').resource('certificatesigningrequests')
        .name(object.metadata.name).check(verb).allowed())
      message: to request a certificate, you must also be allowed to get certificatesigningrequests
      reason: Forbidden
    - expression: >-
        variables.creates || variables.isLogin ||
        request.userInfo.username != '{{ include "monoq.user" . }}'
      message: monoq deletes only its own logins
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: monoq-logins
spec:
  policyName: monoq-logins
  validationActions: [Deny]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: monoq-caller
rules:
  # This says which namespace monoq is in, and no tenant can change it.
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [clusterrolebindings]
    resourceNames: [monoq]
    verbs: [get]
  - apiGroups: [certificates.k8s.io]
    resources: [certificatesigningrequests]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: monoq-caller
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: monoq-caller}
subjects:
  {{- range $login.groups }}
  - {apiGroup: rbac.authorization.k8s.io, kind: Group, name: {{ quote . }}}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: monoq-caller, namespace: {{ .Release.Namespace | quote }}}
rules:
  # Only the port of the API, which asks who is calling. The webhook's does not.
  - apiGroups: [""]
    resources: [services/proxy]
    resourceNames: ["https:monoq:https"]
    verbs: [get, create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: monoq-caller, namespace: {{ .Release.Namespace | quote }}}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: monoq-caller}
subjects:
  {{- range $login.groups }}
  - {apiGroup: rbac.authorization.k8s.io, kind: Group, name: {{ quote . }}}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: monoq-logins
rules:
  # monoq reads a login by deleting it.
  - apiGroups: [certificates.k8s.io]
    resources: [certificatesigningrequests]
    verbs: [deletecollection]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: monoq-logins
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: monoq-logins}
subjects:
  - {kind: ServiceAccount, name: monoq, namespace: {{ .Release.Namespace | quote }}}
{{- end }}
