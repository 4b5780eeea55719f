apiVersion: v2
name: nsonboard
description: Gives every labelled namespace what it needs, or says what is missing and keeps trying.
type: application
version: 0.1.0
appVersion: 0.1.0
# ValidatingAdmissionPolicy and the preStop sleep action need 1.30.
kubeVersion: ">=1.30.0-0"
keywords: [namespaces, onboarding, multi-tenancy]
