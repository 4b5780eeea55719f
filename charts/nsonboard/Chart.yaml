apiVersion: v2
name: nsonboard
description: Gives every labelled namespace what it needs, or says what is missing and keeps trying.
type: application
# The one place that has the version. The program and the Makefile read it here.
version: &version 0.2.0
appVersion: *version
# ValidatingAdmissionPolicy and the preStop sleep action need 1.30.
kubeVersion: ">=1.30.0-0"
keywords: [namespaces, onboarding, multi-tenancy]
