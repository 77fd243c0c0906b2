# A tenant binds a small pod and at once makes it large. The quota must hold also if a storm delays
# the news of the Binding.
apiVersion: v1
kind: Namespace
metadata:
  name: tenant
---
apiVersion: v1
kind: Namespace
metadata: {name: limits, annotations: {test/limits: '{"limits": []}'}}
---
apiVersion: v1
kind: Namespace
metadata: {name: tenants, annotations: {test/tenants: '{"max": 4, "patience": 60}'}}
---
apiVersion: v1
kind: Namespace
metadata:
  name: acts
  annotations:
    test/acts: >-
      [{"at": 100, "verb": "bind", "among": "foreign", "pick": 0, "node": "a"},
       {"at": 100, "verb": "resize", "among": "running", "pick": 0, "cpu": "8"}]
---
apiVersion: v1
kind: ConfigMap
metadata: {name: monoq-configs, namespace: monoq}
data:
  monoq.conf: |
    queues = ({ name = "tenant"; max = "cpu=4"; });
    placement = ({ rule = "namespace"; });
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata: {name: monoq}
webhooks: [{name: admit.monoq.dev}]
---
apiVersion: v1
kind: Node
metadata: {name: a}
status: {capacity: {cpu: "8", pods: "110"}}
---
apiVersion: v1
kind: Pod
metadata: {name: small, namespace: tenant}
spec:
  schedulerName: another
  containers: [{name: main, image: pause, resources: {requests: {cpu: "1"}}}]
---
apiVersion: v1
kind: Pod
metadata: {name: ordinary, namespace: tenant, annotations: {sim.monoq.dev/at: 200s}}
spec:
  schedulerName: monoq
  containers: [{name: main, image: pause, resources: {requests: {cpu: "1"}}}]
