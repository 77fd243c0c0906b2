apiVersion: v1
kind: Node
metadata:
  name: europe-1
  labels: {cloud.provider.com/region: europe}
status:
  capacity: {cpu: "64", memory: 256Gi, pods: "110"}
---
apiVersion: v1
kind: Node
metadata:
  name: asia-1
  labels: {cloud.provider.com/region: asia}
status:
  capacity: {cpu: "64", memory: 256Gi, pods: "110"}
