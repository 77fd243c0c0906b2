# For the simulation only: a real cluster has its own nodes.
apiVersion: v1
kind: Node
metadata: {name: gpu-1}
status:
  capacity: {cpu: "32", memory: 128Gi, nvidia.com/gpu: "4", pods: "110"}
---
apiVersion: v1
kind: Node
metadata: {name: gpu-2}
status:
  capacity: {cpu: "32", memory: 128Gi, nvidia.com/gpu: "4", pods: "110"}
