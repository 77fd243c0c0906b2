# Economy first, then compute, then whatever else is in the pool. With `replicas: 1` the pod lands
# on economy; the second and third fall back in order.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: render
spec:
  replicas: 3
  selector:
    matchLabels: {app: render}
  template:
    metadata:
      labels: {app: render}
    spec:
      schedulerName: monoq
      tolerations:
        - {key: service, value: render, effect: NoSchedule}
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms:
              - matchExpressions:
                  - {key: service, operator: In, values: [render]}
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 2
              preference:
                matchExpressions:
                  - {key: node.kubernetes.io/instance-type, operator: In, values: [economy]}
            - weight: 1
              preference:
                matchExpressions:
                  - {key: node.kubernetes.io/instance-type, operator: In, values: [compute]}
      containers:
        - name: main
          image: busybox
          command: [sleep, infinity]
          resources:
            requests: {cpu: "1", memory: 10Gi}
