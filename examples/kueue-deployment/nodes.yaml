apiVersion: v1
kind: Node
metadata: {name: node-1}
status:
  capacity: {cpu: "16", memory: 32Gi, pods: "110"}
