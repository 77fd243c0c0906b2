# The label is on the Deployment alone. Each pod is admitted by itself.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
  labels: {kueue.x-k8s.io/queue-name: serving}
spec:
  replicas: 3
  selector:
    matchLabels: {app: web}
  template:
    metadata:
      labels: {app: web}
    spec:
      schedulerName: monoq
      containers:
        - {name: web, image: nginx, resources: {requests: {cpu: "1"}}}
