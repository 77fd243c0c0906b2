# What `kubectl scale` would do, for `monoq simulate`. At 1m four of six run (see --until 90s).
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
  labels: {kueue.x-k8s.io/queue-name: serving}
  annotations: {sim.monoq.dev/at: 1m}
spec:
  replicas: 6
  selector:
    matchLabels: {app: web}
  template:
    metadata:
      labels: {app: web}
    spec:
      schedulerName: monoq
      containers:
        - {name: web, image: nginx, resources: {requests: {cpu: "1"}}}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
  labels: {kueue.x-k8s.io/queue-name: serving}
  annotations: {sim.monoq.dev/at: 2m}
spec:
  replicas: 2
  selector:
    matchLabels: {app: web}
  template:
    metadata:
      labels: {app: web}
    spec:
      schedulerName: monoq
      containers:
        - {name: web, image: nginx, resources: {requests: {cpu: "1"}}}
