# Making room, and a return to spot. Nothing but a move stops a pod here, so no storm may cost a
# Ready replica.
apiVersion: v1
kind: Namespace
metadata: {name: limits, annotations: {test/limits: '{"limits": []}'}}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: monoq-configs, namespace: monoq}
data:
  monoq.conf: 'rebalance = { make_room = true; return_to_preferred = true; min_age = "1m"; };'
---
apiVersion: v1
kind: Node
metadata: {name: n1, labels: {pool: small, team: a}}
status: {allocatable: {cpu: "4", pods: "110"}}
---
apiVersion: v1
kind: Node
metadata: {name: n2, labels: {pool: small, team: a}}
status: {allocatable: {cpu: "4", pods: "110"}}
---
apiVersion: v1
kind: Node
metadata: {name: od, labels: {pool: od, team: b}}
status: {allocatable: {cpu: "8", pods: "110"}}
---
apiVersion: v1
kind: Node
metadata: {name: spot, labels: {pool: spot, team: b}, annotations: {sim.monoq.dev/at: 400s}}
status: {allocatable: {cpu: "8", pods: "110"}}
---
apiVersion: v1
kind: Pod
metadata: {name: fixed}
spec:
  schedulerName: monoq
  nodeName: n2
  containers: [{name: main, resources: {requests: {cpu: "2"}}}]
---
apiVersion: v1
kind: Pod
metadata: {name: new, annotations: {sim.monoq.dev/at: 600s, test/ends-on: n1}}
spec:
  schedulerName: monoq
  nodeSelector: {team: a}
  containers: [{name: main, resources: {requests: {cpu: "4"}}}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: lone}
spec:
  replicas: 1
  template:
    metadata:
      labels: {app: lone}
      annotations:
        {sim.monoq.dev/start-on: n1, sim.monoq.dev/ready-after: 120s, test/least-ready: "1",
         test/ends-on: n2}
    spec:
      schedulerName: monoq
      nodeSelector: {team: a}
      containers: [{name: main, resources: {requests: {cpu: "1"}}}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  replicas: 3
  template:
    metadata:
      labels: {app: web}
      annotations: {sim.monoq.dev/ready-after: 90s, test/least-ready: "3", test/ends-on: spot}
    spec:
      schedulerName: monoq
      nodeSelector: {team: b}
      affinity:
        nodeAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - {weight: 9, preference: {matchExpressions: [{key: pool, operator: In, values: [spot]}]}}
      containers: [{name: main, resources: {requests: {cpu: "2"}}}]
