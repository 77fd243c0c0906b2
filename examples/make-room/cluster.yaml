# Two nodes of 2Gi, each with a pod of 1Gi and one of 100Mi. Either has 924Mi free.
apiVersion: v1
kind: Node
metadata: {name: n1}
status:
  capacity: {cpu: "2", memory: 2Gi, pods: "110"}
---
apiVersion: v1
kind: Node
metadata: {name: n2}
status:
  capacity: {cpu: "2", memory: 2Gi, pods: "110"}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: big}
spec:
  replicas: 2
  selector:
    matchLabels: {app: big}
  template:
    metadata:
      labels: {app: big}
    spec:
      schedulerName: monoq
      containers:
        - {name: main, image: busybox, resources: {requests: {memory: 1Gi}}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: small}
spec:
  replicas: 2
  selector:
    matchLabels: {app: small}
  template:
    metadata:
      labels: {app: small}
      annotations: {sim.monoq.dev/ready-after: 8s}
    spec:
      schedulerName: monoq
      containers:
        - {name: main, image: busybox, resources: {requests: {memory: 100Mi}}}
