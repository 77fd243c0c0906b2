# A minute later, two workers that must start together each need a large GPU. The one notebook that
# has one is evicted, and gets it back when the training is over.
apiVersion: resource.k8s.io/v1
kind: ResourceClaimTemplate
metadata: {name: large-gpu}
spec:
  spec:
    devices:
      requests:
        - name: gpu
          exactly:
            deviceClassName: gpu.example.com
            selectors:
              - cel:
                  expression: device.capacity['gpu.example.com'].memory.compareTo(quantity('80Gi')) >= 0
---
apiVersion: batch/v1
kind: Job
metadata:
  name: train
  labels: {monoq.dev/queue: training, monoq.dev/gang: "true"}
  annotations: {sim.monoq.dev/at: 1m, sim.monoq.dev/run-for: 10m}
spec:
  parallelism: 2
  completions: 2
  template:
    spec:
      schedulerName: monoq
      restartPolicy: Never
      resourceClaims:
        - {name: gpu, resourceClaimTemplateName: large-gpu}
      containers:
        - name: main
          image: busybox
          resources:
            requests: {cpu: "8"}
            claims: [{name: gpu}]
