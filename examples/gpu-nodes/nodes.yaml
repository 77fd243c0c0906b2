# Two nodes of eight GPUs, on which the manual tries its manifests.
apiVersion: v1
kind: Node
metadata:
  name: gpu-1
  labels: {kubernetes.io/hostname: gpu-1, example.com/rack: a}
status:
  capacity: {cpu: "64", memory: 256Gi, nvidia.com/gpu: "8", pods: "110"}
---
apiVersion: v1
kind: Node
metadata:
  name: gpu-2
  labels: {kubernetes.io/hostname: gpu-2, example.com/rack: b}
status:
  capacity: {cpu: "64", memory: 256Gi, nvidia.com/gpu: "8", pods: "110"}
