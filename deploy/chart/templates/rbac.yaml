# All that `monoq run` needs.
apiVersion: v1
kind: ServiceAccount
metadata: {name: monoq, namespace: {{ .Release.Namespace | quote }}}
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
  {{- range include "monoq.jobKinds" . | fromJsonArray }}
  - apiGroups: [{{ .group | quote }}]
    resources: [{{ .plural | quote }}]
    verbs: [list, watch{{ if .patched }}, patch{{ end }}]
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: monoq
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: monoq}
subjects:
  - {kind: ServiceAccount, name: monoq, namespace: {{ .Release.Namespace | quote }}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: monoq, namespace: {{ .Release.Namespace | quote }}}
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
metadata: {name: monoq, namespace: {{ .Release.Namespace | quote }}}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: monoq}
subjects:
  - {kind: ServiceAccount, name: monoq, namespace: {{ .Release.Namespace | quote }}}
