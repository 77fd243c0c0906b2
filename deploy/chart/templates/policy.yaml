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
        ['monoq.dev/assigned-queue', 'monoq.dev/assignment', 'monoq.dev/assigned-flavors']
        .all(key, variables.new[?key] == variables.old[?key])
      message: >-
        only monoq writes the annotations monoq.dev/assigned-queue, assignment and assigned-flavors;
        name a queue with the label monoq.dev/queue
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
  name: monoq-identity
spec:
  matchConstraints:
    namespaceSelector:
      matchExpressions:
        - {{ include "monoq.exempt" . }}
    resourceRules:
      - operations: [CREATE, UPDATE]
        apiGroups: ["", apps, batch, monoq.dev, yunikorn.apache.org]
        apiVersions: ["*"]
        resources:
          [pods, pods/status, pods/binding, bindings, replicationcontrollers, deployments,
           replicasets, statefulsets, daemonsets, jobs, cronjobs, applications]
  matchConditions:
    - name: not-trusted
      expression: >-
        !request.userInfo.username.startsWith('system:serviceaccount:kube-system:') &&
        !(request.userInfo.username in
          {{ toJson (concat (list "system:kube-controller-manager") .Values.admission.trustedSubmitters) }})
  variables:
    # The pod or template, in the new object and then in the old.
    - name: pods
      expression: >-
        (oldObject == null ? [dyn(object)] : [dyn(object), dyn(oldObject)]).map(each,
          request.kind.kind in ['Pod', 'Binding', 'Application'] ? each :
          request.kind.kind == 'CronJob' ? each.spec.jobTemplate.spec.template : each.spec.template)
    - name: stamps
      expression: >-
        variables.pods.map(each,
          each.?metadata.?annotations[?'yunikorn.apache.org/user.info'].orValue(''))
    - name: own
      expression: >-
        '{"user":' + strings.quote(request.userInfo.username) + ',"groups":[' +
        request.userInfo.?groups.orValue([]).map(each, strings.quote(each)).join(',') + ']}'
    # Whoever changes a template answers for its pods from then on.
    - name: kept
      expression: >-
        oldObject != null && variables.stamps[0] == variables.stamps[1] &&
        (request.kind.kind in ['Pod', 'Application', 'Job'] || variables.pods[0] == variables.pods[1])
  validations:
    - expression: variables.stamps[0] == '' || variables.stamps[0] == variables.own || variables.kept
      messageExpression: >-
        'the annotation yunikorn.apache.org/user.info must be absent, or be ' + variables.own
      message: the annotation yunikorn.apache.org/user.info must be absent, or name you
{{- range list "monoq-records" "monoq-identity" }}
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
