# Spot is out of stock for the first half hour. The pods wait two minutes for it, fall back to the
# on-demand node, and return one at a time once it can be had.
apiVersion: v1
kind: Node
metadata:
  name: on-demand
  labels: {pool: on-demand}
status:
  capacity: {cpu: "16", memory: 64Gi, pods: "110"}
---
apiVersion: sim.monoq.dev/v1alpha1
kind: NodePool
metadata: {name: spot}
spec:
  max: 0
  template:
    metadata:
      labels: {pool: spot}
    status:
      capacity: {cpu: "4", memory: 16Gi, pods: "110"}
---
apiVersion: sim.monoq.dev/v1alpha1
kind: NodePool
metadata:
  name: spot
  annotations: {sim.monoq.dev/at: 30m}
spec:
  max: 5
  template:
    metadata:
      labels: {pool: spot}
    status:
      capacity: {cpu: "4", memory: 16Gi, pods: "110"}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: render}
spec:
  replicas: 3
  selector:
    matchLabels: {app: render}
  template:
    metadata:
      labels: {app: render}
      annotations: {monoq.dev/prefer-wait: 2m}
    spec:
      schedulerName: monoq
      affinity:
        nodeAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              preference:
                matchExpressions: [{key: pool, operator: In, values: [spot]}]
      containers:
        - {name: main, image: busybox, resources: {requests: {cpu: "3"}}}
