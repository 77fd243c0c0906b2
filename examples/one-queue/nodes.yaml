# For the simulation only: a real cluster has its own nodes.
apiVersion: v1
kind: Node
metadata:
  name: node-1
status:
  capacity: {cpu: "8", memory: 16Gi, pods: "110"}
---
apiVersion: v1
kind: Node
metadata:
  name: node-2
status:
  capacity: {cpu: "8", memory: 16Gi, pods: "110"}
