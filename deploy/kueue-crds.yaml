# For clusters that lack Kueue's own definitions. Never apply these over those.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: clusterqueues.kueue.x-k8s.io
spec:
  group: kueue.x-k8s.io
  scope: Cluster
  names: {kind: ClusterQueue, plural: clusterqueues, shortNames: [cq]}
  versions:
    - &version
      name: v1beta2
      served: true
      storage: true
      subresources: {status: {}}
      additionalPrinterColumns:
        - {name: Cohort, type: string, jsonPath: .spec.cohortName}
        - {name: Active, type: string, jsonPath: '.status.conditions[?(@.type=="Active")].status'}
        - {name: Pending, type: integer, jsonPath: .status.pendingWorkloads}
        - {name: Admitted, type: integer, jsonPath: .status.admittedWorkloads}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              properties:
                cohortName: {type: string}
                # By this description, `monoq doctor` tells these definitions from Kueue's own.
                cohort: {type: string, description: The older spelling of cohortName.}
                resourceGroups:
                  type: array
                  maxItems: 16
                  items:
                    type: object
                    required: [coveredResources, flavors]
                    properties:
                      coveredResources: {type: array, items: {type: string}}
                      flavors:
                        type: array
                        items:
                          type: object
                          required: [name, resources]
                          properties:
                            name: {type: string}
                            resources:
                              type: array
                              items:
                                type: object
                                required: [name]
                                properties:
                                  name: {type: string}
                                  nominalQuota: &quantity {x-kubernetes-int-or-string: true}
                                  borrowingLimit: *quantity
                                  lendingLimit: *quantity
                fairSharing: {type: object, properties: {weight: *quantity}}
                namespaceSelector: &opaque {type: object, x-kubernetes-preserve-unknown-fields: true}
                queueingStrategy: {type: string, enum: [BestEffortFIFO, StrictFIFO]}
                stopPolicy: {type: string, enum: [None, Hold, HoldAndDrain]}
                flavorFungibility:
                  type: object
                  properties:
                    whenCanBorrow: {type: string, enum: [MayStopSearch, TryNextFlavor, Borrow]}
                    whenCanPreempt: {type: string, enum: [MayStopSearch, TryNextFlavor, Preempt]}
                    preference:
                      {type: string, enum: [BorrowingOverPreemption, PreemptionOverBorrowing]}
                preemption:
                  type: object
                  properties:
                    withinClusterQueue:
                      {type: string, enum: [Never, LowerPriority, LowerOrNewerEqualPriority]}
                    reclaimWithinCohort: {type: string, enum: [Never, LowerPriority, Any]}
                    borrowWithinCohort:
                      type: object
                      properties:
                        policy: {type: string, enum: [Never, LowerPriority]}
                        maxPriorityThreshold: {type: integer, format: int32}
                admissionChecks: {type: array, items: {type: string}}
                admissionChecksStrategy: *opaque
                admissionScope: *opaque
                # Kept so that monoq can say that it does not honour it.
                concurrentAdmissionPolicy: *opaque
            status: {type: object, x-kubernetes-preserve-unknown-fields: true}
    - {<<: *version, name: v1beta1, storage: false}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: cohorts.kueue.x-k8s.io
spec:
  group: kueue.x-k8s.io
  scope: Cluster
  names: {kind: Cohort, plural: cohorts, shortNames: [co]}
  versions:
    - &version
      name: v1beta2
      served: true
      storage: true
      subresources: {status: {}}
      additionalPrinterColumns:
        - {name: Parent, type: string, jsonPath: .spec.parentName}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              properties:
                parentName: {type: string}
                resourceGroups:
                  type: array
                  maxItems: 16
                  items:
                    type: object
                    required: [coveredResources, flavors]
                    properties:
                      coveredResources: {type: array, items: {type: string}}
                      flavors:
                        type: array
                        items:
                          type: object
                          required: [name, resources]
                          properties:
                            name: {type: string}
                            resources:
                              type: array
                              items:
                                type: object
                                required: [name]
                                properties:
                                  name: {type: string}
                                  nominalQuota: &quantity {x-kubernetes-int-or-string: true}
                                  borrowingLimit: *quantity
                                  lendingLimit: *quantity
                fairSharing: {type: object, properties: {weight: *quantity}}
            status: {type: object, x-kubernetes-preserve-unknown-fields: true}
    - {<<: *version, name: v1beta1, storage: false}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: localqueues.kueue.x-k8s.io
spec:
  group: kueue.x-k8s.io
  scope: Namespaced
  names: {kind: LocalQueue, plural: localqueues, shortNames: [lq, queue]}
  versions:
    - &version
      name: v1beta2
      served: true
      storage: true
      subresources: {status: {}}
      additionalPrinterColumns:
        - {name: ClusterQueue, type: string, jsonPath: .spec.clusterQueue}
        - {name: Active, type: string, jsonPath: '.status.conditions[?(@.type=="Active")].status'}
        - {name: Pending, type: integer, jsonPath: .status.pendingWorkloads}
        - {name: Admitted, type: integer, jsonPath: .status.admittedWorkloads}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
      schema:
        openAPIV3Schema:
          type: object
          required: [spec]
          properties:
            spec:
              type: object
              required: [clusterQueue]
              properties:
                clusterQueue:
                  type: string
                  x-kubernetes-validations: [{rule: self == oldSelf, message: it is immutable}]
                stopPolicy: {type: string, enum: [None, Hold, HoldAndDrain]}
                fairSharing: {type: object, x-kubernetes-preserve-unknown-fields: true}
            status: {type: object, x-kubernetes-preserve-unknown-fields: true}
    - {<<: *version, name: v1beta1, storage: false}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: resourceflavors.kueue.x-k8s.io
spec:
  group: kueue.x-k8s.io
  scope: Cluster
  names: {kind: ResourceFlavor, plural: resourceflavors, shortNames: [rf, flavor]}
  versions:
    - &version
      name: v1beta2
      served: true
      storage: true
      additionalPrinterColumns:
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              properties:
                nodeLabels: {type: object, additionalProperties: {type: string}}
                nodeTaints: &entries
                  type: array
                  items: {type: object, x-kubernetes-preserve-unknown-fields: true}
                tolerations: *entries
                topologyName: {type: string}
    - {<<: *version, name: v1beta1, storage: false}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: topologies.kueue.x-k8s.io
spec:
  group: kueue.x-k8s.io
  scope: Cluster
  names: {kind: Topology, plural: topologies, shortNames: [topo]}
  versions:
    - &version
      name: v1beta2
      served: true
      storage: true
      additionalPrinterColumns:
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
      schema:
        openAPIV3Schema:
          type: object
          required: [spec]
          properties:
            spec:
              type: object
              properties:
                levels:
                  type: array
                  minItems: 1
                  maxItems: 16
                  items: {type: object, required: [nodeLabel], properties: {nodeLabel: {type: string}}}
    - {<<: *version, name: v1beta1, storage: false}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: workloadpriorityclasses.kueue.x-k8s.io
spec:
  group: kueue.x-k8s.io
  scope: Cluster
  names: {kind: WorkloadPriorityClass, plural: workloadpriorityclasses, shortNames: [wpc]}
  versions:
    - &version
      name: v1beta2
      served: true
      storage: true
      additionalPrinterColumns:
        - {name: Value, type: integer, jsonPath: .value}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
      schema:
        openAPIV3Schema:
          type: object
          required: [value]
          properties:
            value: {type: integer, format: int32}
            description: {type: string}
    - {<<: *version, name: v1beta1, storage: false}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: admissionchecks.kueue.x-k8s.io
spec:
  group: kueue.x-k8s.io
  scope: Cluster
  names: {kind: AdmissionCheck, plural: admissionchecks}
  versions:
    - &version
      name: v1beta2
      served: true
      storage: true
      subresources: {status: {}}
      additionalPrinterColumns:
        - {name: Controller, type: string, jsonPath: .spec.controllerName}
        - {name: Active, type: string, jsonPath: '.status.conditions[?(@.type=="Active")].status'}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
      schema:
        openAPIV3Schema:
          type: object
          required: [spec]
          properties:
            spec:
              type: object
              required: [controllerName]
              properties:
                controllerName:
                  type: string
                  x-kubernetes-validations: [{rule: self == oldSelf, message: it is immutable}]
                parameters:
                  type: object
                  required: [apiGroup, kind, name]
                  properties: {apiGroup: {type: string}, kind: {type: string}, name: {type: string}}
                retryDelayMinutes: {type: integer, description: It has no effect.}
            status: {type: object, x-kubernetes-preserve-unknown-fields: true}
    - {<<: *version, name: v1beta1, storage: false}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: provisioningrequestconfigs.kueue.x-k8s.io
spec:
  group: kueue.x-k8s.io
  scope: Cluster
  names: {kind: ProvisioningRequestConfig, plural: provisioningrequestconfigs, shortNames: [prc]}
  versions:
    - &version
      name: v1beta2
      served: true
      storage: true
      additionalPrinterColumns:
        - {name: Class, type: string, jsonPath: .spec.provisioningClassName}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
      schema:
        openAPIV3Schema:
          type: object
          required: [spec]
          properties:
            spec:
              type: object
              required: [provisioningClassName]
              properties:
                provisioningClassName: {type: string}
                parameters: {type: object, maxProperties: 100, additionalProperties: {type: string}}
                managedResources: {type: array, maxItems: 100, items: {type: string}}
                retryStrategy:
                  type: object
                  properties:
                    backoffLimitCount: &count {type: integer, format: int32, minimum: 0}
                    backoffBaseSeconds: *count
                    backoffMaxSeconds: *count
                podSetUpdates:
                  type: object
                  properties:
                    nodeSelector:
                      type: array
                      items:
                        type: object
                        required: [key, valueFromProvisioningClassDetail]
                        properties:
                          key: {type: string}
                          valueFromProvisioningClassDetail: {type: string}
                podSetMergePolicy:
                  type: string
                  enum: [IdenticalPodTemplates, IdenticalWorkloadSchedulingRequirements]
    - {<<: *version, name: v1beta1, storage: false}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: workloads.kueue.x-k8s.io
spec:
  group: kueue.x-k8s.io
  scope: Namespaced
  names: {kind: Workload, plural: workloads, shortNames: [kwl]}
  versions:
    - &version
      name: v1beta2
      served: true
      storage: true
      subresources: {status: {}}
      selectableFields: [{jsonPath: .status.admission.clusterQueue}]
      additionalPrinterColumns:
        - {name: Queue, type: string, jsonPath: .spec.queueName}
        - {name: Reserved in, type: string, jsonPath: .status.admission.clusterQueue}
        - {name: Admitted, type: string, jsonPath: '.status.conditions[?(@.type=="Admitted")].status'}
        - {name: Finished, type: string, jsonPath: '.status.conditions[?(@.type=="Finished")].status'}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
      schema:
        openAPIV3Schema:
          type: object
          required: [spec]
          properties:
            spec:
              type: object
              x-kubernetes-preserve-unknown-fields: true
              properties:
                queueName: {type: string}
                active: {type: boolean, default: true}
                priority: {type: integer, format: int32}
                podSets:
                  type: array
                  maxItems: 18
                  items: &opaque {type: object, x-kubernetes-preserve-unknown-fields: true}
            status:
              type: object
              x-kubernetes-preserve-unknown-fields: true
              properties:
                admission:
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                  properties: {clusterQueue: {type: string}}
                # These two are maps, so that each controller can apply its own entry alone.
                conditions:
                  type: array
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys: [type]
                  items: {<<: *opaque, required: [type], properties: {type: {type: string}}}
                admissionChecks:
                  type: array
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys: [name]
                  items:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                    required: [name, state]
                    properties:
                      name: {type: string}
                      state: {type: string, enum: [Pending, Ready, Retry, Rejected]}
    - {<<: *version, name: v1beta1, storage: false}
