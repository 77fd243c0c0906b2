image:
  # Build it with the Dockerfile, and push it where your nodes can pull it.
  repository: monoq
  tag: "" # The chart's appVersion.
  pullPolicy: IfNotPresent
imagePullSecrets: []

replicas: 2
leaseDuration: 15s
dryRun: false
log: {format: json, level: info}
resources:
  requests: {cpu: 500m, memory: 256Mi}
priorityClassName: system-cluster-critical
nodeSelector: {}
tolerations: []

# Each is the text of a file, as with --set-file. They go into the ConfigMap monoq-configs, which is
# read again when it changes.
config: "" # monoq.conf
queuesYaml: ""
deschedulerPolicy: ""

# The kinds that job_kinds in monoq.conf adds, such as {group: example.com, plural: simulations}.
# monoq may then watch and patch them, and the webhook sees them. For one without a suspend field,
# add `suspends: false`, and monoq may not patch it.
jobKinds: []

admission:
  # The webhook. With it, monoq believes the identity that is stamped on pods.
  enabled: true
  # Its namespaces; kube-system and monoq's own are never among them. Write null for all.
  namespaceSelector:
    matchLabels: {monoq.dev/scheduling: enabled}
  failurePolicy: Ignore
  # What the admission policies take monoq's name to be: by default the first of scheduler_names in
  # `config`, or monoq. Set it if monoq.conf comes from elsewhere and changes that name.
  schedulerName: ""
  # Users who submit on others' behalf, such as an operator's service account.
  trustedSubmitters: []
  # For a webhook that runs outside the cluster, in place of the Service.
  url: ""
# Keeps monoq's records and the stamped identity from being forged, in every namespace, and
# confines what monoq may change on nodes. Where the API server has MutatingAdmissionPolicy, it also
# gives pods to monoq while the webhook is down.
admissionPolicy:
  enabled: true

tls:
  # A Secret with tls.crt and tls.key for monoq.NAMESPACE.svc. With none, the chart makes one.
  secretName: ""
  caBundle: "" # PEM, of that Secret's authority.
  # For the webhook's configuration, such as cert-manager.io/inject-ca-from.
  webhookAnnotations: {}

# For the pod of `helm test`, if your rules give it no queue: {monoq.dev/queue: root.NAME}.
testLabels: {}

login:
  # `kubectl monoq`, which goes through the API server's proxy. docs/kubectl.md lists its rights.
  enabled: true
  # Who may use it. Each user still sees only the namespaces in which they may list pods.
  groups: ["system:authenticated"]

serviceMonitor:
  enabled: false
  labels: {}
