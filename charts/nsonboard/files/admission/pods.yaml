# Refuses a pod that set out while the gate was closed and that no webhook of ours has sent back,
# because nsonboard has died, or someone's webhook outlasted the gate's label.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: nsonboard-early-pods}
spec:
  failurePolicy: Fail
  matchConstraints:
    matchPolicy: Equivalent
    namespaceSelector: {}
    objectSelector:
      matchLabels: {nsonboard.dev/early: "true"}
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE], scope: "*"}
  validations:
    - expression: "false"
      reason: Forbidden
      message: the pod set out before its namespace was ready; create it again
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: nsonboard-early-pods}
spec:
  policyName: nsonboard-early-pods
  validationActions: [Deny]
---
# Covers for the webhook late-pods, which must fail open, or an outage would keep pods out of an onboarded namespace.
# It refuses just those pods that passed the LimitRange plugin too early, which shows in the defaults that they lack.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: nsonboard-late-pods}
spec:
  failurePolicy: Ignore
  paramKind: {apiVersion: v1, kind: LimitRange}
  matchConstraints:
    matchPolicy: Equivalent
    namespaceSelector:
      matchLabels: {nsonboard.dev/gate: open}
    objectSelector: {}
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE], scope: "*"}
  validations:
    - expression: >-
        object.metadata.?annotations[?'nsonboard.dev/released-at'].hasValue() || !has(params.spec.limits) ||
        params.spec.limits.all(limit, limit.type != 'Container' || object.spec.containers.all(c,
        (!has(limit.default) || limit.default.all(name,
        has(c.resources) && has(c.resources.limits) && name in c.resources.limits)) &&
        (!has(limit.defaultRequest) || limit.defaultRequest.all(name,
        has(c.resources) && has(c.resources.requests) && name in c.resources.requests)))) ||
        namespaceObject.metadata.?annotations[?'nsonboard.dev/restoring'].hasValue() &&
        authorizer.group('nsonboard.dev').resource('components').check('update').allowed()
      reason: Forbidden
      message: the pod set out before its namespace's LimitRange was there; create it again
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: nsonboard-late-pods}
spec:
  policyName: nsonboard-late-pods
  validationActions: [Deny]
  paramRef:
    selector:
      matchExpressions: [{key: nsonboard.dev/component, operator: Exists}]
    parameterNotFoundAction: Allow
