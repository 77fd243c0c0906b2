apiVersion: v1
kind: Node
metadata:
  name: node-1
status:
  capacity: {cpu: "16", memory: 64Gi, pods: "110"}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: api, namespace: shop}
spec:
  replicas: 2
  selector:
    matchLabels: {app: api}
  template:
    metadata:
      labels: {app: api, queue: root.prod}
      annotations:
        yunikorn.apache.org/user.info: '{"user": "on-call", "groups": ["sre"]}'
    spec:
      schedulerName: monoq
      containers:
        - name: main
          image: busybox
          resources:
            requests: {cpu: "2"}
---
# Its user is not in sre, so the next rule places it in root.teams.research.
apiVersion: batch/v1
kind: Job
metadata: {name: train, namespace: research}
spec:
  parallelism: 5
  completions: 5
  template:
    metadata:
      labels: {queue: root.prod}
      annotations:
        yunikorn.apache.org/user.info: '{"user": "analyst", "groups": ["science"]}'
    spec:
      schedulerName: monoq
      restartPolicy: Never
      containers:
        - name: main
          image: busybox
          resources:
            requests: {cpu: "1"}
