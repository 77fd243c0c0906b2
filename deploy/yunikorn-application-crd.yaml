apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: applications.yunikorn.apache.org
spec:
  group: yunikorn.apache.org
  scope: Namespaced
  names:
    kind: Application
    plural: applications
    singular: application
    shortNames: [app]
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - {name: Queue, type: string, jsonPath: .spec.queue}
        - {name: Phase, type: string, jsonPath: .status.appstatus}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
      schema:
        openAPIV3Schema:
          description: Pods join it with the application id NAMESPACE-NAME.
          type: object
          properties:
            spec:
              type: object
              x-kubernetes-preserve-unknown-fields: true
              properties:
                queue: {type: string}
            status:
              type: object
              properties:
                appID: {type: string}
                appstatus: {type: string}
                message: {type: string}
