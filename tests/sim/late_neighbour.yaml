# A gang must run beside a pod that comes later. It may start as soon as that pod has a node, also
# if a storm delays the news that the pod runs.
apiVersion: v1
kind: Namespace
metadata: {name: limits, annotations: {test/limits: '{"limits": []}'}}
---
apiVersion: v1
kind: Node
metadata: {name: a, labels: {kubernetes.io/hostname: a}}
status: {capacity: {cpu: "4", pods: "110"}}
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
  replicas: 2
  selector: {matchLabels: {app: gang}}
  template:
    metadata:
      labels: {app: gang, monoq.dev/application: gang}
      annotations: {test/gang: gang, test/least: "2"}
    spec:
      schedulerName: monoq
      affinity:
        podAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - {topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: cache}}}
      containers: [{name: main, image: pause, resources: {requests: {cpu: "1"}}}]
---
apiVersion: v1
kind: Pod
metadata: {name: cache, labels: {app: cache}, annotations: {sim.monoq.dev/at: 400s}}
spec:
  schedulerName: monoq
  containers: [{name: main, image: pause, resources: {requests: {cpu: "1"}}}]
