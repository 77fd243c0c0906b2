# Made from deploy/chart by scripts/render-manifests.
apiVersion: v1
kind: Namespace
metadata:
  name: monoq
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: applications.monoq.dev
spec:
  group: monoq.dev
  scope: Namespaced
  names:
    kind: Application
    listKind: ApplicationList
    plural: applications
    singular: application
    shortNames: [mqapp]
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - {name: Queue, type: string, jsonPath: .status.queue}
        - {name: Phase, type: string, jsonPath: .status.phase}
        - {name: Running, type: integer, jsonPath: .status.pods.running}
        - {name: Waiting, type: integer, jsonPath: .status.pods.waiting}
        - {name: Rejected, type: integer, jsonPath: .status.pods.rejected}
        - {name: Failed, type: integer, jsonPath: .status.pods.failed}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
        - {name: Expected-Start, type: string, jsonPath: .status.expectedStartTime, priority: 1}
        - {name: Message, type: string, jsonPath: .status.message, priority: 1}
      schema:
        openAPIV3Schema:
          description: >-
            A set of pods that share one queue. A pod joins it with the label monoq.dev/application.
          type: object
          x-kubernetes-validations:
            # On the whole object, or removing spec and adding it again would change the queue.
            - rule: >-
                (has(self.spec) && has(self.spec.queue) ? self.spec.queue : '') ==
                (has(oldSelf.spec) && has(oldSelf.spec.queue) ? oldSelf.spec.queue : '')
              message: spec.queue is immutable; delete the Application and create it again
          properties:
            spec:
              type: object
              properties:
                queue:
                  description: >-
                    The queue to ask for, such as root.batch. Immutable. Without it, the oldest pod
                    or the placement rules decide.
                  type: string
                  maxLength: 2200
                taskGroups:
                  description: Groups of pods that start together or not at all.
                  type: array
                  maxItems: 64
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys: [name]
                  items:
                    type: object
                    required: [name, minMember]
                    properties:
                      name: {type: string, maxLength: 253}
                      minMember: {type: integer, format: int32, minimum: 1}
                      minResource:
                        type: object
                        additionalProperties: {x-kubernetes-int-or-string: true}
                      nodeSelector: {type: object, additionalProperties: {type: string}}
                      labels: {type: object, additionalProperties: {type: string}}
                      annotations: {type: object, additionalProperties: {type: string}}
                      affinity: {type: object, x-kubernetes-preserve-unknown-fields: true}
                      tolerations:
                        type: array
                        items: {type: object, x-kubernetes-preserve-unknown-fields: true}
                      topologySpreadConstraints:
                        type: array
                        items: {type: object, x-kubernetes-preserve-unknown-fields: true}
            status:
              type: object
              properties:
                phase:
                  type: string
                  enum: [Accepted, Running, Completed, Rejected, Failed]
                queue:
                  description: The queue that it has.
                  type: string
                requestedQueue:
                  description: What it asked for, if the placement rules chose otherwise.
                  type: string
                user: {type: string}
                groups: {type: array, items: {type: string}}
                startTime:
                  description: When its first pod got a node. From then on its queue never changes.
                  type: string
                  format: date-time
                expectedStartTime:
                  description: >-
                    When it is expected to start, if time limits make that known. Only large changes
                    are written.
                  type: string
                  format: date-time
                message: {type: string}
                pods:
                  type: object
                  properties:
                    waiting: {type: integer}
                    rejected: {type: integer}
                    running: {type: integer}
                    succeeded: {type: integer}
                    failed: {type: integer}
                allocated:
                  description: What its pods are charged.
                  type: object
                  additionalProperties: {type: string}
                conditions:
                  type: array
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys: [type]
                  items:
                    type: object
                    required: [type, status]
                    properties:
                      type: {type: string}
                      status: {type: string}
                      reason: {type: string}
                      message: {type: string}
                      lastTransitionTime: {type: string, format: date-time}
---
# GKE admits a system priority class outside kube-system only under a quota that is scoped to it.
apiVersion: v1
kind: ResourceQuota
metadata:
  name: monoq-critical-pods
  namespace: monoq
spec:
  # With room for a rollout, for pods that are stuck on a lost node, and for demand pods.
  hard: {pods: "1002"}
  scopeSelector:
    matchExpressions:
      - {scopeName: PriorityClass, operator: In, values: ["system-cluster-critical"]}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: monoq
  namespace: monoq
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: monoq}
---
# All that `monoq run` needs.
apiVersion: v1
kind: ServiceAccount
metadata: {name: monoq, namespace: "monoq"}
---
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
kind: ClusterRole
metadata:
  name: monoq
rules:
  - apiGroups: [""]
    resources: [namespaces, nodes, pods, persistentvolumes, persistentvolumeclaims]
    verbs: [list, watch]
  # Kueue's Configuration. monoq reads it in kueue-system, which need not exist.
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [kueue-manager-config]
    verbs: [list, watch]
  - apiGroups: [apps]
    resources: [deployments, replicasets, statefulsets, daemonsets]
    verbs: [list, watch]
  - apiGroups: [batch]
    resources: [jobs, cronjobs]
    verbs: [list, watch]
  - apiGroups: [storage.k8s.io]
    resources: [storageclasses, csinodes, csidrivers, csistoragecapacities, volumeattachments]
    verbs: [list, watch]
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [list, watch]
  - apiGroups: [scheduling.k8s.io]
    resources: [priorityclasses]
    verbs: [list, watch]
  - apiGroups: [scheduling.x-k8s.io]
    resources: [podgroups]
    verbs: [list, watch]
  - apiGroups: [monoq.dev, yunikorn.apache.org]
    resources: [applications]
    verbs: [list, watch]
  - apiGroups: [monoq.dev, yunikorn.apache.org]
    resources: [applications/status]
    verbs: [patch]
  - apiGroups: [""]
    resources: [pods/binding, pods/eviction]
    verbs: [create]
  # To say why a pod waits or is disrupted, to fail a Hard gang's pods, and to bind volumes.
  - apiGroups: [""]
    resources: [pods/status, persistentvolumes, persistentvolumeclaims]
    verbs: [patch]
  # To keep autoscalers from removing a node that holds room. The policy monoq-nodes confines this
  # to three annotations.
  - apiGroups: [""]
    resources: [nodes]
    verbs: [patch]
  # To learn which namespaces its webhook governs.
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations]
    verbs: [list, watch]
  # To notice at once when a kind that it reads is installed.
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    verbs: [list, watch]
  # To allocate devices. It creates and deletes only the claims that stand for extended resources,
  # which their pods own.
  - apiGroups: [resource.k8s.io]
    resources: [deviceclasses, resourceslices, devicetaintrules, resourceclaimtemplates]
    verbs: [list, watch]
  - apiGroups: [resource.k8s.io]
    resources: [resourceclaims]
    verbs: [get, list, watch, create, update, patch, delete]
  - apiGroups: [resource.k8s.io]
    resources: [resourceclaims/status, resourceclaims/binding]
    verbs: [patch]
  # For Kueue's objects: their status, a flavor's tolerations, and suspending and resuming Jobs.
  - apiGroups: [kueue.x-k8s.io]
    resources:
      [clusterqueues, cohorts, localqueues, resourceflavors, topologies, workloadpriorityclasses]
    verbs: [list, watch]
  - apiGroups: [kueue.x-k8s.io]
    resources: [localqueues]
    resourceNames: [default]
    verbs: [get]
  - apiGroups: [kueue.x-k8s.io]
    resources: [clusterqueues/status, cohorts/status, localqueues/status]
    verbs: [patch]
  # To remove Kueue's finalizer, with replace_kueue.
  - apiGroups: [kueue.x-k8s.io]
    resources: [admissionchecks, clusterqueues, resourceflavors, topologies]
    verbs: [patch]
  # For jobs' Workloads, admission checks and provisioning requests.
  - apiGroups: [kueue.x-k8s.io]
    resources: [admissionchecks, provisioningrequestconfigs]
    verbs: [list, watch]
  - apiGroups: [kueue.x-k8s.io]
    resources: [workloads]
    verbs: [list, watch, create, patch, delete]
  - apiGroups: [kueue.x-k8s.io]
    resources: [workloads/status, admissionchecks/status]
    verbs: [patch]
  - apiGroups: [autoscaling.x-k8s.io]
    resources: [provisioningrequests]
    verbs: [list, watch, create, delete]
  - apiGroups: [""]
    resources: [podtemplates]
    verbs: [list, watch, create, delete]
  - apiGroups: [""]
    resources: [pods]
    verbs: [patch]
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [patch]
  # For other schedulers' groups and queues. Operators wait for the phase of Volcano's PodGroup, and
  # its webhook needs the Queues root and default.
  - apiGroups: [scheduling.volcano.sh]
    resources: [podgroups]
    verbs: [list, watch, patch]
  - apiGroups: [scheduling.volcano.sh]
    resources: [queues]
    verbs: [list, watch, create]
  - apiGroups: [scheduling.run.ai]
    resources: [queues]
    verbs: [list, watch]
  - apiGroups: [scheduling.k8s.io]
    resources: [podgroups, workloads]
    verbs: [list, watch]
  - apiGroups: [scheduling.k8s.io]
    resources: [podgroups/status]
    verbs: [patch]
  # For demand pods. It also deletes YuniKorn's placeholders, a pod that is past its time limit, and
  # a borrower's pod whose disruption budget has outlasted budget_patience.
  - apiGroups: [""]
    resources: [pods]
    verbs: [create, delete]
  - apiGroups: [events.k8s.io]
    resources: [events]
    verbs: [create]
  # To check the tokens of the REST API's callers.
  - apiGroups: [authentication.k8s.io]
    resources: [tokenreviews]
    verbs: [create]
  - apiGroups: [authorization.k8s.io]
    resources: [subjectaccessreviews]
    verbs: [create]
  # To size a job's pods before they exist, and for `monoq try`.
  - apiGroups: [""]
    resources: [limitranges]
    verbs: [list, watch]
  - apiGroups: [node.k8s.io]
    resources: [runtimeclasses]
    verbs: [list, watch]
  - apiGroups: [trainer.kubeflow.org]
    resources: [clustertrainingruntimes, trainingruntimes]
    verbs: [list, watch]
  # For the other kinds of job. They are patched to suspend them, and to record their time.
  - apiGroups: ["jobset.x-k8s.io"]
    resources: ["jobsets"]
    verbs: [list, watch, patch]
  - apiGroups: ["kubeflow.org"]
    resources: ["jaxjobs"]
    verbs: [list, watch, patch]
  - apiGroups: ["kubeflow.org"]
    resources: ["mpijobs"]
    verbs: [list, watch, patch]
  - apiGroups: ["kubeflow.org"]
    resources: ["paddlejobs"]
    verbs: [list, watch, patch]
  - apiGroups: ["kubeflow.org"]
    resources: ["pytorchjobs"]
    verbs: [list, watch, patch]
  - apiGroups: ["kubeflow.org"]
    resources: ["tfjobs"]
    verbs: [list, watch, patch]
  - apiGroups: ["kubeflow.org"]
    resources: ["xgboostjobs"]
    verbs: [list, watch, patch]
  - apiGroups: ["ray.io"]
    resources: ["rayclusters"]
    verbs: [list, watch, patch]
  - apiGroups: ["ray.io"]
    resources: ["rayjobs"]
    verbs: [list, watch, patch]
  - apiGroups: ["ray.io"]
    resources: ["rayservices"]
    verbs: [list, watch, patch]
  - apiGroups: ["sparkoperator.k8s.io"]
    resources: ["sparkapplications"]
    verbs: [list, watch, patch]
  - apiGroups: ["trainer.kubeflow.org"]
    resources: ["trainjobs"]
    verbs: [list, watch, patch]
  - apiGroups: ["workload.codeflare.dev"]
    resources: ["appwrappers"]
    verbs: [list, watch, patch]
  - apiGroups: ["leaderworkerset.x-k8s.io"]
    resources: ["leaderworkersets"]
    verbs: [list, watch]
  - apiGroups: ["batch.volcano.sh"]
    resources: ["jobs"]
    verbs: [list, watch, patch]
---
# Namespaces' admins, editors and viewers get these two by aggregation.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: monoq-tenant
  labels:
    rbac.authorization.k8s.io/aggregate-to-admin: "true"
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
rules:
  - apiGroups: [monoq.dev]
    resources: [applications]
    verbs: [get, list, watch, create, update, patch, delete, deletecollection]
  # Only to read, as under Kueue: a Workload's spec sets its priority, and its status passes checks.
  - apiGroups: [kueue.x-k8s.io]
    resources: [workloads, localqueues]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: monoq-viewer
  labels:
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
  - apiGroups: [monoq.dev]
    resources: [applications]
    verbs: [get, list, watch]
  - apiGroups: [kueue.x-k8s.io]
    resources: [workloads, localqueues]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: monoq-metrics-reader
rules:
  - nonResourceURLs: [/metrics]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: monoq
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: monoq}
subjects:
  - {kind: ServiceAccount, name: monoq, namespace: "monoq"}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: monoq-caller, namespace: "monoq"}
rules:
  # Only the port of the API, which asks who is calling. The webhook's does not.
  - apiGroups: [""]
    resources: [services/proxy]
    resourceNames: ["https:monoq:https"]
    verbs: [get, create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: monoq, namespace: "monoq"}
rules:
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [list, watch]
  # For what must outlast a restart, or reach the other replicas. A create cannot be limited by name.
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [create]
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [monoq-last-good, monoq-moves, monoq-queues, monoq-refusals, monoq-usage]
    verbs: [patch]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [monoq]
    verbs: [get, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: monoq, namespace: "monoq"}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: monoq}
subjects:
  - {kind: ServiceAccount, name: monoq, namespace: "monoq"}
---
apiVersion: v1
kind: Service
metadata:
  name: monoq
  namespace: monoq
  labels: {app.kubernetes.io/name: monoq}
spec:
  selector: {app.kubernetes.io/name: monoq}
  ports:
    - {name: https, port: 9080, targetPort: https}
    - {name: admission, port: 443, targetPort: admission}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: monoq
  namespace: monoq
  labels: {app.kubernetes.io/name: monoq}
spec:
  replicas: 2
  selector:
    matchLabels: {app.kubernetes.io/name: monoq}
  template:
    metadata:
      labels: {app.kubernetes.io/name: monoq}
    spec:
      serviceAccountName: monoq
      priorityClassName: "system-cluster-critical"
      imagePullSecrets: []
      nodeSelector: {}
      tolerations: []
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: monoq}
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: monoq
          image: "monoq:0.1.0"
          imagePullPolicy: IfNotPresent
          args:
            - run
            - --listen=:9080
            - --tls-cert=/tls/tls.crt
            - --tls-key=/tls/tls.key
            - --log-format=json
            - --log-level=info
            - --leader-elect
            - --lease-duration=15s
            - --admission-listen=:9443
          ports:
            - {name: https, containerPort: 9080}
            - {name: admission, containerPort: 9443}
          livenessProbe:
            httpGet: {path: /healthz, port: https, scheme: HTTPS}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: "/readyz?exclude=configuration", port: https, scheme: HTTPS}
            timeoutSeconds: 5
            periodSeconds: 5
          resources: {"requests":{"cpu":"500m","memory":"256Mi"}}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: tls, mountPath: /tls, readOnly: true}
      volumes:
        - name: tls
          secret: {secretName: monoq-tls}
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: monoq
  annotations: {}
webhooks:
  - name: admit.monoq.dev
    admissionReviewVersions: [v1]
    sideEffects: NoneOnDryRun
    timeoutSeconds: 5
    clientConfig:
      service: {name: monoq, namespace: monoq, path: /admit}
    failurePolicy: Ignore
    # The stamp is sealed for the template as other webhooks leave it.
    reinvocationPolicy: IfNeeded
    namespaceSelector:
      matchLabels: {"monoq.dev/scheduling":"enabled"}
      matchExpressions:
        - {key: kubernetes.io/metadata.name, operator: NotIn, values: [kube-system, "monoq"]}
    matchConditions:
      - name: not-monoq
        expression: request.userInfo.username != 'system:serviceaccount:monoq:monoq'
    rules:
      - {operations: [CREATE], apiGroups: [""], apiVersions: [v1], resources: [pods]}
      - {operations: [CREATE], apiGroups: [monoq.dev], apiVersions: ["*"], resources: [applications]}
      - operations: [CREATE, UPDATE]
        apiGroups: ["", apps, batch]
        apiVersions: [v1]
        resources:
          [replicationcontrollers, deployments, replicasets, statefulsets, daemonsets, jobs, cronjobs]
  - name: jobs.monoq.dev
    admissionReviewVersions: [v1]
    sideEffects: NoneOnDryRun
    timeoutSeconds: 5
    clientConfig:
      service: {name: monoq, namespace: monoq, path: /admit}
    # A job that slips by waits as pending pods, so nothing would be gained by refusing it.
    failurePolicy: Ignore
    # An operator's own webhook may write the job back without its suspend field.
    reinvocationPolicy: IfNeeded
    namespaceSelector:
      matchLabels: {"monoq.dev/scheduling":"enabled"}
      matchExpressions:
        - {key: kubernetes.io/metadata.name, operator: NotIn, values: [kube-system, "monoq"]}
    matchConditions:
      - name: not-monoq
        expression: request.userInfo.username != 'system:serviceaccount:monoq:monoq'
    rules:
      - {operations: [CREATE, UPDATE], apiGroups: ["batch.volcano.sh"], apiVersions: ["*"], resources: ["jobs"]}
      - {operations: [CREATE, UPDATE], apiGroups: ["jobset.x-k8s.io"], apiVersions: ["*"], resources: ["jobsets"]}
      - {operations: [CREATE, UPDATE], apiGroups: ["kubeflow.org"], apiVersions: ["*"], resources: ["jaxjobs","mpijobs","paddlejobs","pytorchjobs","tfjobs","xgboostjobs"]}
      - {operations: [CREATE, UPDATE], apiGroups: ["leaderworkerset.x-k8s.io"], apiVersions: ["*"], resources: ["leaderworkersets"]}
      - {operations: [CREATE, UPDATE], apiGroups: ["ray.io"], apiVersions: ["*"], resources: ["rayclusters","rayjobs","rayservices"]}
      - {operations: [CREATE, UPDATE], apiGroups: ["sparkoperator.k8s.io"], apiVersions: ["*"], resources: ["sparkapplications"]}
      - {operations: [CREATE, UPDATE], apiGroups: ["trainer.kubeflow.org"], apiVersions: ["*"], resources: ["trainjobs"]}
      - {operations: [CREATE, UPDATE], apiGroups: ["workload.codeflare.dev"], apiVersions: ["*"], resources: ["appwrappers"]}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: monoq
  annotations: {}
webhooks:
  # Holds to their quota the pods that get a node, or grow, without monoq.
  - name: quota.monoq.dev
    admissionReviewVersions: [v1]
    sideEffects: NoneOnDryRun
    timeoutSeconds: 5
    clientConfig:
      service: {name: monoq, namespace: monoq, path: /validate}
    failurePolicy: Ignore
    namespaceSelector:
      matchLabels: {"monoq.dev/scheduling":"enabled"}
      matchExpressions:
        - {key: kubernetes.io/metadata.name, operator: NotIn, values: [kube-system, "monoq"]}
    matchConditions:
      - name: not-monoq
        expression: request.userInfo.username != 'system:serviceaccount:monoq:monoq'
      - name: goes-round-monoq
        expression: >-
          request.kind.kind == 'Binding' || request.?subResource.orValue('') == 'resize' ||
          (oldObject == null
            ? object.spec.?nodeName.orValue('') != '' ||
              object.spec.schedulerName != 'monoq'
            : object.spec.containers.map(each, each.?resources) !=
              oldObject.spec.containers.map(each, each.?resources))
    rules:
      - operations: [CREATE, UPDATE]
        apiGroups: [""]
        apiVersions: [v1]
        resources: [pods, pods/binding, pods/resize, bindings]
  - name: configuration.monoq.dev
    admissionReviewVersions: [v1]
    sideEffects: NoneOnDryRun
    timeoutSeconds: 5
    clientConfig:
      service: {name: monoq, namespace: monoq, path: /validate}
    # Or nobody could correct the configuration while monoq is down.
    failurePolicy: Ignore
    namespaceSelector:
      matchLabels: {kubernetes.io/metadata.name: "monoq"}
    matchConditions:
      - name: read-by-monoq
        expression: >-
          request.name in ['monoq-configs', 'yunikorn-configs', 'yunikorn-defaults',
                           'descheduler-policy-configmap', 'descheduler']
    rules:
      - {operations: [CREATE, UPDATE], apiGroups: [""], apiVersions: [v1], resources: [configmaps]}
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
          expression: "'monoq'"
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
          expression: "'monoq'"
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
  - apiVersion: admissionregistration.k8s.io/v1
    kind: ValidatingAdmissionPolicyBinding
    metadata:
      name: monoq-logins
    spec:
      policyName: monoq-logins
      validationActions: [Deny]
  - apiVersion: admissionregistration.k8s.io/v1
    kind: ValidatingAdmissionPolicyBinding
    metadata:
      name: monoq-proxy
    spec:
      policyName: monoq-proxy
      validationActions: [Deny]
  - apiVersion: rbac.authorization.k8s.io/v1
    kind: ClusterRoleBinding
    metadata:
      name: monoq-caller
      annotations: {argocd.argoproj.io/sync-wave: "1"}
    roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: monoq-caller}
    subjects: [{"apiGroup":"rbac.authorization.k8s.io","kind":"Group","name":"system:authenticated"}]
  - apiVersion: rbac.authorization.k8s.io/v1
    kind: RoleBinding
    metadata:
      name: monoq-caller
      namespace: "monoq"
      annotations: {argocd.argoproj.io/sync-wave: "1"}
    roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: monoq-caller}
    subjects: [{"apiGroup":"rbac.authorization.k8s.io","kind":"Group","name":"system:authenticated"}]
  - apiVersion: rbac.authorization.k8s.io/v1
    kind: ClusterRoleBinding
    metadata:
      name: monoq-logins
      annotations: {argocd.argoproj.io/sync-wave: "1"}
    roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: monoq-logins}
    subjects:
      - {kind: ServiceAccount, name: monoq, namespace: "monoq"}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: monoq-records
spec:
  matchConstraints:
    namespaceSelector:
      matchExpressions:
        - {key: kubernetes.io/metadata.name, operator: NotIn, values: [kube-system, "monoq"]}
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
      expression: request.userInfo.username != 'system:serviceaccount:monoq:monoq'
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
        - {key: kubernetes.io/metadata.name, operator: NotIn, values: [kube-system, "monoq"]}
    resourceRules:
      - {operations: [UPDATE], apiGroups: [batch], apiVersions: [v1], resources: [jobs, jobs/status]}
      - {operations: [CREATE, UPDATE], apiGroups: ["batch.volcano.sh"], apiVersions: ["*"], resources: ["jobs"]}
      - {operations: [CREATE, UPDATE], apiGroups: ["jobset.x-k8s.io"], apiVersions: ["*"], resources: ["jobsets"]}
      - {operations: [CREATE, UPDATE], apiGroups: ["kubeflow.org"], apiVersions: ["*"], resources: ["jaxjobs","mpijobs","paddlejobs","pytorchjobs","tfjobs","xgboostjobs"]}
      - {operations: [CREATE, UPDATE], apiGroups: ["leaderworkerset.x-k8s.io"], apiVersions: ["*"], resources: ["leaderworkersets"]}
      - {operations: [CREATE, UPDATE], apiGroups: ["ray.io"], apiVersions: ["*"], resources: ["rayclusters","rayjobs","rayservices"]}
      - {operations: [CREATE, UPDATE], apiGroups: ["sparkoperator.k8s.io"], apiVersions: ["*"], resources: ["sparkapplications"]}
      - {operations: [CREATE, UPDATE], apiGroups: ["trainer.kubeflow.org"], apiVersions: ["*"], resources: ["trainjobs"]}
      - {operations: [CREATE, UPDATE], apiGroups: ["workload.codeflare.dev"], apiVersions: ["*"], resources: ["appwrappers"]}
  matchConditions:
    # An admission counts only with the job's uid, which nobody knows before the job is created.
    - name: is-an-update
      expression: oldObject != null
    - name: not-monoq
      expression: request.userInfo.username != 'system:serviceaccount:monoq:monoq'
  variables:
    - name: admission
      expression: object.metadata.?annotations[?'monoq.dev/admission'].orValue('')
    - name: runTime
      expression: object.metadata.?annotations[?'monoq.dev/run-time'].orValue('')
  validations:
    # Without its own record, a job would get its time limit anew. The webhook puts it back in
    # time for this check.
    - expression: >-
        variables.runTime == oldObject.metadata.?annotations[?'monoq.dev/run-time'].orValue('') ||
        !oldObject.metadata.?annotations[?'monoq.dev/run-time'].orValue('').contains(oldObject.metadata.uid)
      message: only monoq writes the annotation monoq.dev/run-time; keep it as it is, as kubectl apply does
    # An admission may be removed, and a record copied from another job. An escape could hide the uid.
    - expression: >-
        variables.admission == oldObject.metadata.?annotations[?'monoq.dev/admission'].orValue('') ||
        !(variables.admission.contains(oldObject.metadata.uid) || variables.admission.contains('\\'))
      message: only monoq writes the annotation monoq.dev/admission; remove it from the manifest
    - expression: >-
        variables.runTime == oldObject.metadata.?annotations[?'monoq.dev/run-time'].orValue('') ||
        !(variables.runTime.contains(oldObject.metadata.uid) || variables.runTime.contains('\\'))
      message: only monoq writes the annotation monoq.dev/run-time; remove it from the manifest
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: monoq-identity
spec:
  matchConstraints:
    namespaceSelector:
      matchExpressions:
        - {key: kubernetes.io/metadata.name, operator: NotIn, values: [kube-system, "monoq"]}
    resourceRules:
      - operations: [CREATE, UPDATE]
        apiGroups: ["", apps, batch, monoq.dev, yunikorn.apache.org]
        apiVersions: ["*"]
        resources:
          [pods, pods/status, pods/binding, bindings, replicationcontrollers, deployments,
           replicasets, statefulsets, daemonsets, jobs, cronjobs, applications]
      - {operations: [CREATE, UPDATE], apiGroups: ["batch.volcano.sh"], apiVersions: ["*"], resources: ["jobs"]}
      - {operations: [CREATE, UPDATE], apiGroups: ["jobset.x-k8s.io"], apiVersions: ["*"], resources: ["jobsets"]}
      - {operations: [CREATE, UPDATE], apiGroups: ["kubeflow.org"], apiVersions: ["*"], resources: ["jaxjobs","mpijobs","paddlejobs","pytorchjobs","tfjobs","xgboostjobs"]}
      - {operations: [CREATE, UPDATE], apiGroups: ["leaderworkerset.x-k8s.io"], apiVersions: ["*"], resources: ["leaderworkersets"]}
      - {operations: [CREATE, UPDATE], apiGroups: ["ray.io"], apiVersions: ["*"], resources: ["rayclusters","rayjobs","rayservices"]}
      - {operations: [CREATE, UPDATE], apiGroups: ["sparkoperator.k8s.io"], apiVersions: ["*"], resources: ["sparkapplications"]}
      - {operations: [CREATE, UPDATE], apiGroups: ["trainer.kubeflow.org"], apiVersions: ["*"], resources: ["trainjobs"]}
      - {operations: [CREATE, UPDATE], apiGroups: ["workload.codeflare.dev"], apiVersions: ["*"], resources: ["appwrappers"]}
  matchConditions:
    - name: not-trusted
      expression: >-
        !request.userInfo.username.startsWith('system:serviceaccount:kube-system:') &&
        !(request.userInfo.username in
          ["system:kube-controller-manager"])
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
    # So may any stamp on a template for another scheduler, outside the governed namespaces.
    - name: kept
      expression: >-
        oldObject != null && variables.stamps[0] == variables.stamps[1] &&
        variables.seals[0] == variables.seals[1] &&
        (!variables.hasTemplate || request.kind.kind == 'Job' || variables.pods[0] == variables.pods[1] ||
         variables.pods[0].spec.schedulerName != 'monoq' ||
         (variables.seals[0] != '' && request.kind.kind != 'ReplicationController'))
  validations:
    - expression: variables.stamps[0] == '' || variables.stamps[0] == variables.own || variables.kept
      messageExpression: >-
        'the annotation yunikorn.apache.org/user.info must be absent, or be ' + variables.own
      message: the annotation yunikorn.apache.org/user.info must be absent, or name you
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: monoq-identity-governed
spec:
  matchConstraints:
    namespaceSelector:
      matchLabels: {"monoq.dev/scheduling":"enabled"}
      matchExpressions:
        - {key: kubernetes.io/metadata.name, operator: NotIn, values: [kube-system, "monoq"]}
    resourceRules:
      - operations: [CREATE, UPDATE]
        apiGroups: ["", apps, batch, monoq.dev, yunikorn.apache.org]
        apiVersions: ["*"]
        resources:
          [pods, pods/status, pods/binding, bindings, replicationcontrollers, deployments,
           replicasets, statefulsets, daemonsets, jobs, cronjobs, applications]
      - {operations: [CREATE, UPDATE], apiGroups: ["batch.volcano.sh"], apiVersions: ["*"], resources: ["jobs"]}
      - {operations: [CREATE, UPDATE], apiGroups: ["jobset.x-k8s.io"], apiVersions: ["*"], resources: ["jobsets"]}
      - {operations: [CREATE, UPDATE], apiGroups: ["kubeflow.org"], apiVersions: ["*"], resources: ["jaxjobs","mpijobs","paddlejobs","pytorchjobs","tfjobs","xgboostjobs"]}
      - {operations: [CREATE, UPDATE], apiGroups: ["leaderworkerset.x-k8s.io"], apiVersions: ["*"], resources: ["leaderworkersets"]}
      - {operations: [CREATE, UPDATE], apiGroups: ["ray.io"], apiVersions: ["*"], resources: ["rayclusters","rayjobs","rayservices"]}
      - {operations: [CREATE, UPDATE], apiGroups: ["sparkoperator.k8s.io"], apiVersions: ["*"], resources: ["sparkapplications"]}
      - {operations: [CREATE, UPDATE], apiGroups: ["trainer.kubeflow.org"], apiVersions: ["*"], resources: ["trainjobs"]}
      - {operations: [CREATE, UPDATE], apiGroups: ["workload.codeflare.dev"], apiVersions: ["*"], resources: ["appwrappers"]}
  matchConditions:
    - name: not-trusted
      expression: >-
        !request.userInfo.username.startsWith('system:serviceaccount:kube-system:') &&
        !(request.userInfo.username in
          ["system:kube-controller-manager"])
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
    - name: kept
      expression: >-
        oldObject != null && variables.stamps[0] == variables.stamps[1] &&
        variables.seals[0] == variables.seals[1] &&
        (!variables.hasTemplate || request.kind.kind == 'Job' || variables.pods[0] == variables.pods[1] ||
         (variables.seals[0] != '' && request.kind.kind != 'ReplicationController'))
  validations:
    - expression: variables.stamps[0] == '' || variables.stamps[0] == variables.own || variables.kept
      messageExpression: >-
        'the annotation yunikorn.apache.org/user.info must be absent, or be ' + variables.own
      message: the annotation yunikorn.apache.org/user.info must be absent, or name you
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: monoq-exemptions
spec:
  matchConstraints:
    namespaceSelector:
      matchLabels: {"monoq.dev/scheduling":"enabled"}
      matchExpressions:
        - {key: kubernetes.io/metadata.name, operator: NotIn, values: [kube-system, "monoq"]}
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
        request.userInfo.username == 'system:serviceaccount:monoq:monoq'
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
      expression: request.userInfo.username == 'system:serviceaccount:monoq:monoq'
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
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: monoq-records
spec:
  policyName: monoq-records
  validationActions: [Deny]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: monoq-admissions
spec:
  policyName: monoq-admissions
  validationActions: [Deny]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: monoq-identity
spec:
  policyName: monoq-identity
  validationActions: [Deny]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: monoq-identity-governed
spec:
  policyName: monoq-identity-governed
  validationActions: [Deny]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: monoq-exemptions
spec:
  policyName: monoq-exemptions
  validationActions: [Deny]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: monoq-nodes
spec:
  policyName: monoq-nodes
  validationActions: [Deny]
