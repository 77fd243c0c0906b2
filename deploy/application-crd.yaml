apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: applications.monoq.dev
spec:
  group: monoq.dev
  scope: Namespaced
  names:
    kind: Application
    listKind: ApplicationList
    plural: applications
    singular: application
    shortNames: [mqapp]
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - {name: Queue, type: string, jsonPath: .status.queue}
        - {name: Phase, type: string, jsonPath: .status.phase}
        - {name: Running, type: integer, jsonPath: .status.pods.running}
        - {name: Waiting, type: integer, jsonPath: .status.pods.waiting}
        - {name: Rejected, type: integer, jsonPath: .status.pods.rejected}
        - {name: Failed, type: integer, jsonPath: .status.pods.failed}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
        - {name: Expected-Start, type: string, jsonPath: .status.expectedStartTime, priority: 1}
        - {name: Message, type: string, jsonPath: .status.message, priority: 1}
      schema:
        openAPIV3Schema:
          description: >-
            A set of pods that share one queue. A pod joins it with the label monoq.dev/application.
          type: object
          x-kubernetes-validations:
            # On the whole object, or removing spec and adding it again would change the queue.
            - rule: >-
                (has(self.spec) && has(self.spec.queue) ? self.spec.queue : '') ==
                (has(oldSelf.spec) && has(oldSelf.spec.queue) ? oldSelf.spec.queue : '')
              message: spec.queue is immutable; delete the Application and create it again
          properties:
            spec:
              type: object
              properties:
                queue:
                  description: >-
                    The queue to ask for, such as root.batch. Immutable. Without it, the oldest pod
                    or the placement rules decide.
                  type: string
                  maxLength: 2200
                taskGroups:
                  description: Groups of pods that start together or not at all.
                  type: array
                  maxItems: 64
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys: [name]
                  items:
                    type: object
                    required: [name, minMember]
                    properties:
                      name: {type: string, maxLength: 253}
                      minMember: {type: integer, format: int32, minimum: 1}
                      minResource:
                        type: object
                        additionalProperties: {x-kubernetes-int-or-string: true}
                      nodeSelector: {type: object, additionalProperties: {type: string}}
                      labels: {type: object, additionalProperties: {type: string}}
                      annotations: {type: object, additionalProperties: {type: string}}
                      affinity: {type: object, x-kubernetes-preserve-unknown-fields: true}
                      tolerations:
                        type: array
                        items: {type: object, x-kubernetes-preserve-unknown-fields: true}
                      topologySpreadConstraints:
                        type: array
                        items: {type: object, x-kubernetes-preserve-unknown-fields: true}
            status:
              type: object
              properties:
                phase:
                  type: string
                  enum: [Accepted, Running, Completed, Rejected, Failed]
                queue:
                  description: The queue that it has.
                  type: string
                requestedQueue:
                  description: What it asked for, if the placement rules chose otherwise.
                  type: string
                user: {type: string}
                groups: {type: array, items: {type: string}}
                startTime:
                  description: When its first pod got a node. From then on its queue never changes.
                  type: string
                  format: date-time
                expectedStartTime:
                  description: >-
                    When it is expected to start, if time limits make that known. Only large changes
                    are written.
                  type: string
                  format: date-time
                message: {type: string}
                pods:
                  type: object
                  properties:
                    waiting: {type: integer}
                    rejected: {type: integer}
                    running: {type: integer}
                    succeeded: {type: integer}
                    failed: {type: integer}
                allocated:
                  description: What its pods are charged.
                  type: object
                  additionalProperties: {type: string}
                conditions:
                  type: array
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys: [type]
                  items:
                    type: object
                    required: [type, status]
                    properties:
                      type: {type: string}
                      status: {type: string}
                      reason: {type: string}
                      message: {type: string}
                      lastTransitionTime: {type: string, format: date-time}
