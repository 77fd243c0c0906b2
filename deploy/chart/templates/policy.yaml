{{- if and .Values.admissionPolicy.enabled (not .Values.dryRun) }}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: monoq-records
spec:
  matchConstraints:
    namespaceSelector:
      matchExpressions:
        - {{ include "monoq.exempt" . }}
    resourceRules:
      - operations: [CREATE, UPDATE]
        apiGroups: [""]
        apiVersions: [v1]
        resources: [pods, pods/status, pods/binding, bindings]
      - operations: [UPDATE]
        apiGroups: [monoq.dev]
        apiVersions: ["*"]
        resources: [applications/status]
  matchConditions:
    - name: not-monoq
      expression: request.userInfo.username != '{{ include "monoq.user" . }}'
  variables:
    - name: new
      expression: object.metadata.?annotations.orValue({})
    - name: old
      expression: "oldObject == null ? {} : oldObject.metadata.?annotations.orValue({})"
  validations:
    - expression: request.kind.kind != 'Application'
      message: only monoq writes an Application's status
    - expression: >-
        ['monoq.dev/assigned-queue', 'monoq.dev/assignment', 'monoq.dev/assigned-flavors',
         'monoq.dev/run-time']
        .all(key, variables.new[?key] == variables.old[?key])
      message: >-
        only monoq writes the annotations monoq.dev/assigned-queue, assignment, assigned-flavors and
        run-time; name a queue with the label monoq.dev/queue
    # Anyone may remove it, so that a pod can be given back by hand once monoq is gone.
    - expression: >-
        !('monoq.dev/detached' in variables.new) ||
        variables.new[?'monoq.dev/detached'] == variables.old[?'monoq.dev/detached']
      message: only monoq writes the annotation monoq.dev/detached
    - expression: >-
        request.kind.kind != 'Pod' || oldObject == null ||
        object.status.?conditions.orValue([]).all(new, new.type != 'monoq.dev/QueueAssigned' ||
          oldObject.status.?conditions.orValue([]).exists(old,
            old.type == new.type && old.?message == new.?message))
      message: only monoq writes the condition monoq.dev/QueueAssigned
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: monoq-admissions
spec:
  matchConstraints:
    namespaceSelector:
      matchExpressions:
        - {{ include "monoq.exempt" . }}
    resourceRules:
      - {operations: [UPDATE], apiGroups: [batch], apiVersions: [v1], resources: [jobs, jobs/status]}
      {{- include "monoq.jobRules" . | trim | nindent 6 }}
  matchConditions:
    # An admission counts only with the job's uid, which nobody knows before the job is created.
    - name: is-an-update
      expression: oldObject != null
    - name: not-monoq
      expression: request.userInfo.username != '{{ include "monoq.user" . }}'
  variables:
    {{- range $name, $key := dict "admission" "admission" "runTime" "run-time" }}
    - name: {{ $name }}
      expression: object.metadata.?annotations[?'monoq.dev/{{ $key }}'].orValue('')
    {{- end }}
  validations:
    # Without its own record, a job would get its time limit anew. The webhook puts it back in
    # time for this check.
    - expression: >-
        variables.runTime == oldObject.metadata.?annotations[?'monoq.dev/run-time'].orValue('') ||
        !oldObject.metadata.?annotations[?'monoq.dev/run-time'].orValue('').contains(oldObject.metadata.uid)
      message: only monoq writes the annotation monoq.dev/run-time; keep it as it is, as kubectl apply does
    # An admission may be removed, and a record copied from another job. An escape could hide the uid.
    {{- range $name, $key := dict "admission" "admission" "runTime" "run-time" }}
    - expression: >-
        variables.{{ $name }} == oldObject.metadata.?annotations[?'monoq.dev/{{ $key }}'].orValue('') ||
        !(variables.{{ $name }}.contains(oldObject.metadata.uid) || variables.{{ $name }}.contains('\\'))
      message: only monoq writes the annotation monoq.dev/{{ $key }}; remove it from the manifest
    {{- end }}
{{- range $name := list "monoq-identity" "monoq-identity-governed" }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ $name }}
spec:
  matchConstraints:
    namespaceSelector:
      {{- if eq $name "monoq-identity" }}
      matchExpressions:
        - {{ include "monoq.exempt" $ }}
      {{- else }}
      {{- include "monoq.governed" $ | nindent 6 }}
      {{- end }}
    resourceRules:
      - operations: [CREATE, UPDATE]
        apiGroups: ["", apps, batch, monoq.dev, yunikorn.apache.org]
        apiVersions: ["*"]
        resources:
          [pods, pods/status, pods/binding, bindings, replicationcontrollers, deployments,
           replicasets, statefulsets, daemonsets, jobs, cronjobs, applications]
      {{- include "monoq.jobRules" $ | trim | nindent 6 }}
  matchConditions:
    - name: not-trusted
      expression: >-
        !request.userInfo.username.startsWith('system:serviceaccount:kube-system:') &&
        !(request.userInfo.username in
          {{ toJson (concat (list "system:kube-controller-manager") $.Values.admission.trustedSubmitters) }})
  variables:
    - name: hasTemplate
      expression: >-
        request.kind.group in ['apps', 'batch'] ||
        (request.kind.group == '' && request.kind.kind == 'ReplicationController')
    # What bears the stamp, in the new object and then in the old.
    - name: pods
      expression: >-
        (oldObject == null ? [dyn(object)] : [dyn(object), dyn(oldObject)]).map(each,
          !variables.hasTemplate ? each :
          request.kind.kind == 'CronJob' ? each.spec.jobTemplate.spec.template : each.spec.template)
    - name: stamps
      expression: >-
        variables.pods.map(each,
          each.?metadata.?annotations[?'yunikorn.apache.org/user.info'].orValue(''))
    - name: seals
      expression: >-
        variables.pods.map(each,
          each.?metadata.?annotations[?'monoq.dev/stamped-template'].orValue(''))
    - name: own
      expression: >-
        '{"user":' + strings.quote(request.userInfo.username) + ',"groups":[' +
        request.userInfo.?groups.orValue([]).map(each, strings.quote(each)).join(',') + ']}'
    # A sealed stamp may stay on a changed template, since monoq then no longer believes it.
    {{- if eq $name "monoq-identity" }}
    # So may any stamp on a template for another scheduler, outside the governed namespaces.
    {{- end }}
    - name: kept
      expression: >-
        oldObject != null && variables.stamps[0] == variables.stamps[1] &&
        variables.seals[0] == variables.seals[1] &&
        (!variables.hasTemplate || request.kind.kind == 'Job' || variables.pods[0] == variables.pods[1] ||
         {{- if eq $name "monoq-identity" }}
         variables.pods[0].spec.schedulerName != '{{ include "monoq.schedulerName" $ }}' ||
         {{- end }}
         (variables.seals[0] != '' && request.kind.kind != 'ReplicationController'))
  validations:
    - expression: variables.stamps[0] == '' || variables.stamps[0] == variables.own || variables.kept
      messageExpression: >-
        'the annotation yunikorn.apache.org/user.info must be absent, or be ' + variables.own
      message: the annotation yunikorn.apache.org/user.info must be absent, or name you
{{- end }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: monoq-exemptions
spec:
  matchConstraints:
    namespaceSelector:
      {{- include "monoq.governed" . | nindent 6 }}
    resourceRules:
      - operations: [CREATE, UPDATE]
        apiGroups: [""]
        apiVersions: [v1]
        resources: [pods, pods/status, pods/binding, bindings]
  variables:
    - name: mirrors
      expression: >-
        (oldObject == null ? [dyn(object)] : [dyn(object), dyn(oldObject)]).map(each,
          each.metadata.?annotations[?'kubernetes.io/config.mirror'].hasValue())
  validations:
    - expression: >-
        !variables.mirrors[0] || (oldObject != null && variables.mirrors[1]) ||
        request.userInfo.username.startsWith('system:node:')
      message: only a kubelet creates mirror pods; remove the annotation kubernetes.io/config.mirror
    - expression: >-
        request.kind.kind != 'Pod' || oldObject != null ||
        dyn(object).spec.schedulerName != 'monoq-demand' ||
        request.userInfo.username == '{{ include "monoq.user" . }}'
      message: only monoq creates demand pods; name another scheduler
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: monoq-nodes
spec:
  matchConstraints:
    resourceRules:
      - {operations: [UPDATE], apiGroups: [""], apiVersions: [v1], resources: [nodes]}
  matchConditions:
    - name: is-monoq
      expression: request.userInfo.username == '{{ include "monoq.user" . }}'
  variables:
    - name: own
      expression: >-
        ['cluster-autoscaler.kubernetes.io/scale-down-disabled', 'karpenter.sh/do-not-disrupt',
         'monoq.dev/reserved']
    - name: new
      expression: object.metadata.?annotations.orValue({})
    - name: old
      expression: oldObject.metadata.?annotations.orValue({})
  validations:
    - expression: >-
        object.?spec == oldObject.?spec && object.metadata.?labels == oldObject.metadata.?labels &&
        object.metadata.?finalizers == oldObject.metadata.?finalizers &&
        object.metadata.?ownerReferences == oldObject.metadata.?ownerReferences &&
        [variables.new, variables.old].all(annotations, annotations.all(key,
          key in variables.own || variables.new[?key] == variables.old[?key]))
      message: monoq may change only the annotations that keep autoscalers from removing a node
{{- range list "monoq-records" "monoq-admissions" "monoq-identity" "monoq-identity-governed" "monoq-exemptions" "monoq-nodes" }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ . }}
spec:
  policyName: {{ . }}
  validationActions: [Deny]
{{- end }}
{{- end }}
