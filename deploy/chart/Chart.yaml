apiVersion: v2
name: monoq
description: A Kubernetes scheduler that gives each application one queue
type: application
version: 0.1.0
appVersion: 0.1.0
# For ValidatingAdmissionPolicy.
kubeVersion: ">=1.30.0-0"
