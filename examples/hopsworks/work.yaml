# The values define no LocalQueue. One called default takes every pod of its namespace.
apiVersion: kueue.x-k8s.io/v1beta2
kind: LocalQueue
metadata: {name: default}
spec: {clusterQueue: other}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: workers}
spec:
  replicas: 103
  selector:
    matchLabels: {app: workers}
  template:
    metadata:
      labels: {app: workers}
    spec:
      schedulerName: monoq
      containers:
        - {name: worker, image: busybox, resources: {requests: {cpu: 100m, memory: 128Mi}}}
