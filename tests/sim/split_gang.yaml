# A gang that requires one node is evicted, and its spare members could start at once on the other
# node. If a storm makes one of the evictions fail, that would split the gang.
apiVersion: v1
kind: Namespace
metadata: {name: limits, annotations: {test/limits: '{"limits": []}'}}
---
apiVersion: v1
kind: Node
metadata: {name: a, labels: {kubernetes.io/hostname: a}}
status: {capacity: {cpu: "2", pods: "110"}}
---
apiVersion: v1
kind: Node
metadata: {name: b, labels: {kubernetes.io/hostname: b}, annotations: {sim.monoq.dev/at: 200s}}
status: {capacity: {cpu: "2", pods: "110"}}
---
apiVersion: monoq.dev/v1alpha1
kind: Application
metadata: {name: gang}
spec: {taskGroups: [{name: worker, minMember: 2}]}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: gang}
spec:
  replicas: 4
  selector: {matchLabels: {app: gang}}
  template:
    metadata:
      labels: {app: gang, monoq.dev/application: gang}
      annotations:
        kueue.x-k8s.io/podset-required-topology: kubernetes.io/hostname
        test/gang: gang
        test/least: "2"
    spec:
      schedulerName: monoq
      containers: [{name: main, image: pause, resources: {requests: {cpu: "1"}}}]
---
apiVersion: v1
kind: Pod
metadata: {name: urgent, annotations: {sim.monoq.dev/at: 400s}}
spec:
  schedulerName: monoq
  priority: 1
  nodeSelector: {kubernetes.io/hostname: a}
  containers: [{name: main, image: pause, resources: {requests: {cpu: "2"}}}]
