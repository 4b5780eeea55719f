# Refuses a tenant's edit or delete of a protected object. Objects without the label cost no evaluation.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: nsonboard-protect}
spec:
  # Fail would refuse every request that matches while the CRD is not served.
  failurePolicy: Ignore
  paramKind: {apiVersion: nsonboard.dev/v1alpha1, kind: Component}
  matchConstraints:
    matchPolicy: Equivalent
    namespaceSelector: {}
    objectSelector:
      matchLabels: {nsonboard.dev/protected: "true"}
    resourceRules:
      - {apiGroups: ["*"], apiVersions: ["*"], resources: ["*/*"], operations: [UPDATE, DELETE], scope: "*"}
  matchConditions:
    # False of a tenant's copy. It reads the stored object, as a deletecollection names none.
    - name: owned
      expression: |-
        oldObject.metadata.?annotations[?'nsonboard.dev/owner'].orValue('') ==
          params.metadata.name + '/' + oldObject.metadata.?namespace.orValue('') + '/' +
          request.kind.kind + (request.kind.group == '' ? '' : '.' + request.kind.group) + '/' + oldObject.metadata.name
    # A subresource such as status is for controllers to write, but on some kinds it takes metadata too.
    # An owner that is gone would have the garbage collector delete the object.
    - name: guarded
      expression: |-
        request.?subResource.orValue('') == '' ||
          ['nsonboard.dev/protected', 'nsonboard.dev/component'].exists(key,
            object.metadata.?labels[?key] != oldObject.metadata.?labels[?key]) ||
          ['nsonboard.dev/owner', 'nsonboard.dev/applied', 'nsonboard.dev/budget-group', 'nsonboard.dev/budget-resources'].exists(key,
            object.metadata.?annotations[?key] != oldObject.metadata.?annotations[?key]) ||
          object.metadata.?ownerReferences != oldObject.metadata.?ownerReferences
  validations:
    # Anyone may finish a deletion, or another controller's finalizer would hold it up for ever.
    - expression: |-
        has(oldObject.metadata.deletionTimestamp) ||
          request.userInfo.username.matches(
          '^system:(kube-controller-manager$|kube-scheduler$|node:|serviceaccount:kube-system:)') ||
          (has(params.spec.serviceAccountRef) && request.userInfo.username ==
          'system:serviceaccount:' + params.spec.serviceAccountRef.namespace + ':' +
          params.spec.serviceAccountRef.name) ||
          authorizer.group('nsonboard.dev').resource('components').check('update').allowed()
      reason: Forbidden
      messageExpression: |-
        request.kind.kind + ' ' + oldObject.metadata.name + ' is protected by Component ' + params.metadata.name +
          ': only someone who may update Components can change or delete it'
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: nsonboard-protect}
spec:
  policyName: nsonboard-protect
  validationActions: [Deny]
  paramRef: {selector: {}, parameterNotFoundAction: Allow}
