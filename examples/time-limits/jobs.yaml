# It hangs, and is stopped after its two hours.
apiVersion: batch/v1
kind: Job
metadata:
  name: tune
  labels: {monoq.dev/gang: "true", monoq.dev/queue: default}
  annotations: {monoq.dev/time-limit: 2h}
spec:
  parallelism: 3
  completions: 3
  template:
    spec:
      schedulerName: monoq
      restartPolicy: Never
      containers:
        - {name: main, image: trainer, resources: {limits: {nvidia.com/gpu: 4}}}
---
# It needs both nodes, so it starts when tune has stopped.
apiVersion: batch/v1
kind: Job
metadata:
  name: train
  labels: {monoq.dev/gang: "true", monoq.dev/queue: default}
  annotations: {monoq.dev/time-limit: 6h, sim.monoq.dev/at: 1m}
spec:
  parallelism: 2
  completions: 2
  template:
    metadata:
      annotations: {sim.monoq.dev/run-for: 5h}
    spec:
      schedulerName: monoq
      restartPolicy: Never
      containers:
        - {name: main, image: trainer, resources: {limits: {nvidia.com/gpu: 8}}}
---
# It names no limit, so it has the queue's hour.
apiVersion: batch/v1
kind: Job
metadata:
  name: evaluate
  labels: {monoq.dev/gang: "true", monoq.dev/queue: default}
  annotations: {sim.monoq.dev/at: 2m}
spec:
  parallelism: 2
  completions: 2
  template:
    metadata:
      annotations: {sim.monoq.dev/run-for: 40m}
    spec:
      schedulerName: monoq
      restartPolicy: Never
      containers:
        - {name: main, image: trainer, resources: {limits: {nvidia.com/gpu: 8}}}
---
# It ends long before train can start, so it goes ahead.
apiVersion: batch/v1
kind: Job
metadata:
  name: smoke-test
  labels: {monoq.dev/gang: "true", monoq.dev/queue: default}
  annotations: {monoq.dev/time-limit: 30m, sim.monoq.dev/at: 20m}
spec:
  parallelism: 1
  completions: 1
  template:
    metadata:
      annotations: {sim.monoq.dev/run-for: 15m}
    spec:
      schedulerName: monoq
      restartPolicy: Never
      containers:
        - {name: main, image: trainer, resources: {limits: {nvidia.com/gpu: 4}}}
---
# It asks for more than the queue's max, and is rejected.
apiVersion: batch/v1
kind: Job
metadata:
  name: pretrain
  labels: {monoq.dev/gang: "true", monoq.dev/queue: default}
  annotations: {monoq.dev/time-limit: 72h, sim.monoq.dev/at: 25m}
spec:
  parallelism: 2
  completions: 2
  template:
    spec:
      schedulerName: monoq
      restartPolicy: Never
      containers:
        - {name: main, image: trainer, resources: {limits: {nvidia.com/gpu: 8}}}
