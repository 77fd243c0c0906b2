# For the simulation only: on a real cluster the GPUs' driver publishes the class and the slices.
apiVersion: resource.k8s.io/v1
kind: DeviceClass
metadata: {name: gpu.example.com}
spec:
  selectors:
    - cel: {expression: "device.driver == 'gpu.example.com'"}
---
apiVersion: v1
kind: Node
metadata: {name: large}
status:
  capacity: {cpu: "32", memory: 256Gi, pods: "110"}
---
apiVersion: resource.k8s.io/v1
kind: ResourceSlice
metadata: {name: large}
spec:
  driver: gpu.example.com
  nodeName: large
  pool: {name: large, generation: 1, resourceSliceCount: 1}
  devices:
    - {name: gpu-0, capacity: {memory: {value: 80Gi}}}
    - {name: gpu-1, capacity: {memory: {value: 80Gi}}}
---
apiVersion: v1
kind: Node
metadata: {name: small}
status:
  capacity: {cpu: "16", memory: 64Gi, pods: "110"}
---
apiVersion: resource.k8s.io/v1
kind: ResourceSlice
metadata: {name: small}
spec:
  driver: gpu.example.com
  nodeName: small
  pool: {name: small, generation: 1, resourceSliceCount: 1}
  devices:
    - {name: gpu-0, capacity: {memory: {value: 24Gi}}}
    - {name: gpu-1, capacity: {memory: {value: 24Gi}}}
