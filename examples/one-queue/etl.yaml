apiVersion: monoq.dev/v1alpha1
kind: Application
metadata:
  name: etl
spec:
  queue: root.default
---
# The queue's max has room for four of these five.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: worker
spec:
  replicas: 5
  selector:
    matchLabels: {app: worker}
  template:
    metadata:
      labels: {app: worker, monoq.dev/application: etl}
    spec:
      schedulerName: monoq
      containers:
        - name: main
          image: busybox
          command: [sleep, infinity]
          resources:
            requests: {cpu: "1", memory: 1Gi}
---
# This one names another queue than its application's, and is never bound.
apiVersion: v1
kind: Pod
metadata:
  name: stray
  labels: {monoq.dev/application: etl, monoq.dev/queue: root.xyz}
spec:
  schedulerName: monoq
  containers:
    - name: main
      image: busybox
      command: [sleep, infinity]
