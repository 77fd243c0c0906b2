# Three tainted pools. Each node has memory for one replica.
apiVersion: v1
kind: Node
metadata:
  name: on-demand-1
  labels: {service: render, node.kubernetes.io/instance-type: standard}
spec:
  taints:
    - {key: service, value: render, effect: NoSchedule}
status:
  capacity: {cpu: "4", memory: 16Gi, pods: "110"}
---
apiVersion: v1
kind: Node
metadata:
  name: spot-compute-1
  labels: {service: render, node.kubernetes.io/instance-type: compute}
spec:
  taints:
    - {key: service, value: render, effect: NoSchedule}
status:
  capacity: {cpu: "4", memory: 16Gi, pods: "110"}
---
apiVersion: v1
kind: Node
metadata:
  name: spot-economy-1
  labels: {service: render, node.kubernetes.io/instance-type: economy}
spec:
  taints:
    - {key: service, value: render, effect: NoSchedule}
status:
  capacity: {cpu: "4", memory: 16Gi, pods: "110"}
