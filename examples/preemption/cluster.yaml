# Batch work borrows the whole cluster. A minute later a gang of two asks for its queue's guarantee:
# exactly the pods in its way are evicted, and both members start together.
apiVersion: v1
kind: List
items:
  - apiVersion: v1
    kind: Node
    metadata: {name: node-1}
    status:
      capacity: &size {cpu: "6", memory: 16Gi, pods: "110"}
  - apiVersion: v1
    kind: Node
    metadata: {name: node-2}
    status:
      capacity: *size
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: crunch
spec:
  replicas: 6
  selector:
    matchLabels: {app: crunch}
  template:
    metadata:
      labels: {app: crunch, monoq.dev/queue: batch}
    spec:
      schedulerName: monoq
      containers:
        - name: main
          image: busybox
          resources:
            requests: {cpu: "2"}
---
apiVersion: monoq.dev/v1alpha1
kind: Application
metadata:
  name: train
spec:
  queue: root.training
  taskGroups:
    - {name: worker, minMember: 2, minResource: {cpu: "4"}}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: train
  annotations: {sim.monoq.dev/at: 1m}
spec:
  parallelism: 2
  completions: 2
  template:
    metadata:
      labels: {monoq.dev/application: train}
    spec:
      schedulerName: monoq
      restartPolicy: Never
      containers:
        - name: main
          image: busybox
          resources:
            requests: {cpu: "4"}
