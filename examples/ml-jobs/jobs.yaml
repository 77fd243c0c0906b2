# The training starts at once on all eight GPUs, four of which it borrows.
apiVersion: kubeflow.org/v1
kind: PyTorchJob
metadata:
  name: train
  labels: {kueue.x-k8s.io/queue-name: research}
  annotations: {sim.monoq.dev/run-for: 2h}
spec:
  pytorchReplicaSpecs:
    Master:
      replicas: 1
      template: &trainer
        spec:
          schedulerName: monoq
          containers:
            - name: pytorch
              image: pytorch/pytorch
              resources:
                limits: {cpu: "4", memory: 16Gi, nvidia.com/gpu: "2"}
    Worker:
      replicas: 3
      template: *trainer
---
# Analytics takes its GPUs back. The training is suspended whole, and starts again after this job.
apiVersion: ray.io/v1
kind: RayJob
metadata:
  name: embed
  labels: {kueue.x-k8s.io/queue-name: analytics}
  annotations: {sim.monoq.dev/at: 10m, sim.monoq.dev/run-for: 30m}
spec:
  entrypoint: python embed.py
  shutdownAfterJobFinishes: true # KubeRay cannot suspend a job without it.
  rayClusterSpec:
    headGroupSpec:
      template:
        spec:
          schedulerName: monoq
          containers:
            - name: ray-head
              image: rayproject/ray
              resources:
                limits: {cpu: "2", memory: 8Gi}
    workerGroupSpecs:
      - groupName: gpu
        replicas: 4
        template:
          spec:
            schedulerName: monoq
            containers:
              - name: ray-worker
                image: rayproject/ray
                resources:
                  limits: {cpu: "4", memory: 16Gi, nvidia.com/gpu: "1"}
---
# The driver alone would fit beside the Ray job. It waits without pods until its executors fit too.
apiVersion: sparkoperator.k8s.io/v1beta2
kind: SparkApplication
metadata:
  name: report
  labels: {kueue.x-k8s.io/queue-name: analytics}
  annotations: {sim.monoq.dev/at: 15m, sim.monoq.dev/run-for: 20m}
spec:
  type: Python
  mode: cluster
  image: spark
  sparkVersion: 4.0.0
  mainApplicationFile: local:///opt/report.py
  driver: {cores: 1, memory: 2g, schedulerName: monoq}
  executor: {instances: 4, cores: 4, memory: 4g, schedulerName: monoq}
