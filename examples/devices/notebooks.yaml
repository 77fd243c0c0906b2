# Four notebooks each want a GPU, and take a large one only if no small one is free. Their queue
# allows three.
apiVersion: resource.k8s.io/v1
kind: ResourceClaimTemplate
metadata: {name: any-gpu}
spec:
  spec:
    devices:
      requests:
        - name: gpu
          firstAvailable:
            - name: small
              deviceClassName: gpu.example.com
              selectors:
                - cel:
                    expression: device.capacity['gpu.example.com'].memory.isLessThan(quantity('40Gi'))
            - name: any
              deviceClassName: gpu.example.com
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: notebook}
spec:
  replicas: 4
  selector:
    matchLabels: {app: notebook}
  template:
    metadata:
      labels: {app: notebook, monoq.dev/queue: notebooks}
    spec:
      schedulerName: monoq
      resourceClaims:
        - {name: gpu, resourceClaimTemplateName: any-gpu}
      containers:
        - name: main
          image: busybox
          resources:
            requests: {cpu: "2"}
            claims: [{name: gpu}]
