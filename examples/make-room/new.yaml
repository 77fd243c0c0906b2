# It fits once one small pod has moved to the other node. That pod's replacement starts at 10 s and
# is Ready at 18 s. Only then is the pod evicted, so two small replicas serve throughout.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: new
  annotations: {sim.monoq.dev/at: 10s}
spec:
  replicas: 1
  selector:
    matchLabels: {app: new}
  template:
    metadata:
      labels: {app: new}
    spec:
      schedulerName: monoq
      containers:
        - {name: main, image: busybox, resources: {requests: {memory: 1Gi}}}
