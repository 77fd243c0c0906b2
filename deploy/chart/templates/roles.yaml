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
