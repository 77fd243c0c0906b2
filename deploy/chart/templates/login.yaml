{{- /* An upgrade with --reuse-values may have no such values. */}}
{{- $login := .Values.login | default (dict "enabled" true "groups" (list "system:authenticated")) }}
{{- if $login.enabled }}
{{- $subjects := list }}
{{- range $login.groups }}
{{- $subjects = append $subjects (dict "apiGroup" "rbac.authorization.k8s.io" "kind" "Group" "name" .) }}
{{- end }}
# What `kubectl monoq` needs; see docs/kubectl.md. Its caller logs in with a
# CertificateSigningRequest, in which the API server records who they are.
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
  # A creation is authorized before it has a name. The policy asks again with the name, and so can
  # tell this right from one that the user had anyway.
  - apiGroups: [certificates.k8s.io]
    resources: [certificatesigningrequests]
    resourceNames: [""]
    verbs: [create]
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
kind: ClusterRole
metadata:
  name: monoq-logins
rules:
  # monoq reads a login by deleting it.
  - apiGroups: [certificates.k8s.io]
    resources: [certificatesigningrequests]
    verbs: [deletecollection]
---
# No right may exist without its policy. Helm creates policies last and also deletes them last, but
# keeps the order of a List. So the bindings come after the policies, and the roles go before them.
apiVersion: v1
kind: List
items:
  - apiVersion: admissionregistration.k8s.io/v1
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
        # Kubelets have the right anyway, and their certificates must not depend on this policy.
        - name: not-a-kubelet
          expression: "!('system:nodes' in request.userInfo.?groups.orValue([]))"
      variables:
        - name: home
          expression: "'{{ .Release.Namespace }}'"
        - name: creates
          expression: request.operation == 'CREATE'
        - name: isLogin
          expression: "(variables.creates ? object : oldObject).spec.signerName == 'monoq.dev/login'"
        - name: scope
          expression: object.metadata.?labels[?'monoq.dev/login'].orValue('')
        # The one in web/login.c, whose key nobody has.
        - name: unsignedRequest
          expression: >-
            'LS0tLS1CRUdJTiBDRVJUSUZJQ0FURSBSRVFVRVNULS0tLS0KTUlIUU1IZ0NBUUF3RmpFVU1CSUdBMVVF' +
            'QXd3TGJXOXViM0V0Ykc5bmFXNHdXVEFUQmdjcWhrak9QUUlCQmdncQpoa2pPUFFNQkJ3TkNBQVFOUjJ6' +
            'VGZic2pJNXRZU3pMQmhxTlZzdkFwMEJFNEh2VEVRM3ZYWjAvcUtpT25oMTVhClh3WTBpdXpjNUcyZUhp' +
            'aGhrc2I2VkZRMHRvNGpxSGFtWGI3OW9BQXdDZ1lJS29aSXpqMEVBd0lEU0FBd1JRSWgKQUs3UW1zRzAw' +
            'a3ROTmtPNHdFYWhqRy9EZzFDUklQRFJBWk0wRTJnWmVpclNBaUFEaWVxcGJKUzQ1UVovc3pnKwpnRVpE' +
            'c1hhMFdrZkwvckRIaXpXWWtLOGdIZz09Ci0tLS0tRU5EIENFUlRJRklDQVRFIFJFUVVFU1QtLS0tLQo='
      validations:
        - expression: >-
            !variables.creates || !variables.isLogin ||
            authorizer.group('').resource('pods').namespace(variables.scope).check('list').allowed()
          message: to log in to monoq, you must be allowed to list pods
          reason: Forbidden
        # No quota counts these objects, so a login must be small, and must go when it is deleted.
        - expression: >-
            !variables.creates || !variables.isLogin ||
            object.spec.request == variables.unsignedRequest &&
            size(object.metadata.?labels.orValue({})) <= 1 && !has(object.metadata.annotations) &&
            !has(object.metadata.finalizers) && !has(object.metadata.ownerReferences)
          message: a login to monoq may hold only what `kubectl monoq` puts in it
          reason: Forbidden
        - expression: >-
            !variables.creates || variables.isLogin ||
            authorizer.group('certificates.k8s.io').resource('certificatesigningrequests')
            .name(object.metadata.name).check('create').allowed()
          message: you may create certificatesigningrequests only to log in to monoq
          reason: Forbidden
        - expression: >-
            variables.creates || variables.isLogin ||
            request.userInfo.username != 'system:serviceaccount:' + variables.home + ':monoq'
          message: monoq deletes only its own logins
          reason: Forbidden
  - apiVersion: admissionregistration.k8s.io/v1
    kind: ValidatingAdmissionPolicy
    metadata:
      name: monoq-proxy
    spec:
      matchConstraints:
        resourceRules:
          - operations: [CONNECT]
            apiGroups: [""]
            apiVersions: [v1]
            resources: [services/proxy]
            resourceNames: ["https:monoq:https"]
      variables:
        - name: home
          expression: "'{{ .Release.Namespace }}'"
        # The path begins with /for/NAMESPACE/.
        - name: steps
          expression: object.?path.orValue('').split('/', 4)
        - name: scope
          expression: "size(variables.steps) == 4 && variables.steps[1] == 'for' ? variables.steps[2] : ''"
      validations:
        # On some clusters anyone can be authenticated. The last check is of a right from elsewhere.
        - expression: >-
            request.namespace != variables.home ||
            authorizer.group('').resource('pods').namespace(variables.scope).check('list').allowed() ||
            authorizer.group('').resource('services').subresource('proxy').namespace(variables.home)
            .name('monoq').check('get').allowed()
          message: to reach monoq, you must be allowed to list pods
          reason: Forbidden
  {{- range list "monoq-logins" "monoq-proxy" }}
  - apiVersion: admissionregistration.k8s.io/v1
    kind: ValidatingAdmissionPolicyBinding
    metadata:
      name: {{ . }}
    spec:
      policyName: {{ . }}
      validationActions: [Deny]
  {{- end }}
  - apiVersion: rbac.authorization.k8s.io/v1
    kind: ClusterRoleBinding
    metadata:
      name: monoq-caller
      annotations: {argocd.argoproj.io/sync-wave: "1"}
    roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: monoq-caller}
    subjects: {{ toJson $subjects }}
  - apiVersion: rbac.authorization.k8s.io/v1
    kind: RoleBinding
    metadata:
      name: monoq-caller
      namespace: {{ .Release.Namespace | quote }}
      annotations: {argocd.argoproj.io/sync-wave: "1"}
    roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: monoq-caller}
    subjects: {{ toJson $subjects }}
  - apiVersion: rbac.authorization.k8s.io/v1
    kind: ClusterRoleBinding
    metadata:
      name: monoq-logins
      annotations: {argocd.argoproj.io/sync-wave: "1"}
    roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: monoq-logins}
    subjects:
      - {kind: ServiceAccount, name: monoq, namespace: {{ .Release.Namespace | quote }}}
{{- end }}
