apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  # The API server calls webhooks in the order of their configurations' names.
  name: 0-nsonboard
  annotations:
    cert-manager.io/inject-ca-from: $(namespace)/nsonboard
    # AKS would rewrite the selectors, and then the next apply conflicts.
    admissions.enforcer/disabled: "true"
webhooks:
  - name: early-pods.nsonboard.dev
    clientConfig:
      service: {name: nsonboard, namespace: "$(namespace)", path: /early-pods}
    rules:
      - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE], scope: "*"}
    namespaceSelector:
      matchLabels: {nsonboard.dev/gate: closed}
    failurePolicy: Ignore
    sideEffects: None
    timeoutSeconds: 2
    admissionReviewVersions: [v1]
  - name: early-restoring-pods.nsonboard.dev
    clientConfig:
      service: {name: nsonboard, namespace: "$(namespace)", path: /early-pods}
    rules:
      - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE], scope: "*"}
    namespaceSelector:
      matchLabels: {nsonboard.dev/gate: restoring}
    matchConditions:
      - name: not-the-backup-tool
        expression: "!authorizer.group('nsonboard.dev').resource('components').check('update').allowed()"
    failurePolicy: Ignore
    sideEffects: None
    timeoutSeconds: 2
    admissionReviewVersions: [v1]
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: nsonboard
  annotations:
    cert-manager.io/inject-ca-from: $(namespace)/nsonboard
    admissions.enforcer/disabled: "true"
    nsonboard.dev/exclude: "$(excluded)"
# The list is the same for all settings: cert-manager owns each entry's caBundle, so an upgrade cannot remove one.
webhooks:
  - name: namespaces.nsonboard.dev
    clientConfig:
      service: {name: nsonboard, namespace: "$(namespace)", path: /namespaces}
    # Not its subresources: with Fail, that would leave namespaces Terminating during an outage.
    rules:
      - {apiGroups: [""], apiVersions: [v1], resources: [namespaces], operations: [CREATE, UPDATE], scope: "*"}
    # Unlike a namespaceSelector, this also matches when the label is taken off.
    objectSelector: $(objectSelector)
    # Excluded namespaces stay writable during an outage. Only a wildcard matches what a generateName lacks.
    $(ifFail)matchConditions:
    $(ifFail)  - name: not-excluded
    $(ifFail)    expression: >-
    $(ifFail)      !object.metadata.?name.orValue(object.metadata.?generateName.orValue('') + '#####')
    $(ifFail)      .matches('$(excludedPattern)')
    failurePolicy: $(failurePolicy)
    sideEffects: NoneOnDryRun
    timeoutSeconds: 2
    admissionReviewVersions: [v1]
  - name: pods.nsonboard.dev
    clientConfig:
      service: {name: nsonboard, namespace: "$(namespace)", path: /pods}
    rules:
      - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE], scope: "*"}
    namespaceSelector:
      matchLabels: {nsonboard.dev/gate: closed}
    failurePolicy: Fail
    sideEffects: None
    timeoutSeconds: 10
    admissionReviewVersions: [v1]
  # A backup tool tries each pod once, and nsonboard may be down, so the API server itself lets its pods through.
  - name: restoring-pods.nsonboard.dev
    clientConfig:
      service: {name: nsonboard, namespace: "$(namespace)", path: /pods}
    rules:
      - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE], scope: "*"}
    namespaceSelector:
      matchLabels: {nsonboard.dev/gate: restoring}
    matchConditions:
      - name: not-the-backup-tool
        expression: "!authorizer.group('nsonboard.dev').resource('components').check('update').allowed()"
    failurePolicy: Fail
    sideEffects: None
    timeoutSeconds: 10
    admissionReviewVersions: [v1]
  # A pod can pass the built-in plugins before its guardrails exist, and come to the webhooks
  # after the gate has opened. So for a few seconds more, pods are still sent round again.
  - name: late-pods.nsonboard.dev
    clientConfig:
      service: {name: nsonboard, namespace: "$(namespace)", path: /pods}
    rules:
      - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE], scope: "*"}
    namespaceSelector:
      matchLabels: {nsonboard.dev/gate: open}
    failurePolicy: Ignore
    sideEffects: None
    timeoutSeconds: 2
    admissionReviewVersions: [v1]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: nsonboard
  annotations:
    cert-manager.io/inject-ca-from: $(namespace)/nsonboard
    admissions.enforcer/disabled: "true"
webhooks:
  - name: components.nsonboard.dev
    clientConfig:
      service: {name: nsonboard, namespace: "$(namespace)", path: /components}
    rules:
      - apiGroups: [nsonboard.dev]
        apiVersions: [v1alpha1]
        resources: [components]
        operations: [CREATE, UPDATE, DELETE]
        scope: "*"
    # So that a finalizer or an approval can be written while the webhook is away.
    matchConditions:
      - name: spec-changes
        expression: request.operation != 'UPDATE' || object.spec != oldObject.spec
    failurePolicy: Fail
    sideEffects: None
    timeoutSeconds: 10
    admissionReviewVersions: [v1]
