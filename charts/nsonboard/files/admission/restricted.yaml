# It takes a right to give a restricted parameter a value, or to bring one into a Component. Params is a Component,
# and stands for those in its status.restrictions too.
# The policy fails open, so nothing here loops over a tenant's keys: enough of them would pass the cost limit.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: nsonboard-restricted}
spec:
  # Fail would refuse every write of a namespace while the CRD is not served.
  failurePolicy: Ignore
  paramKind: {apiVersion: nsonboard.dev/v1alpha1, kind: Component}
  matchConstraints:
    matchPolicy: Equivalent
    namespaceSelector: {}
    objectSelector: {}
    resourceRules:
      - apiGroups: [""]
        apiVersions: [v1]
        resources: [namespaces, namespaces/status, namespaces/finalize]
        operations: [CREATE, UPDATE]
        scope: "*"
  matchConditions:
    - name: changes-a-label-or-annotation
      expression: |-
        oldObject == null || object.metadata.?labels != oldObject.metadata.?labels ||
          object.metadata.?annotations != oldObject.metadata.?annotations
    - name: no-administrator
      expression: "!authorizer.group('nsonboard.dev').resource('components').check('update').allowed()"
  variables:
    # In each list of two, 0 is the namespace as asked for, and 1 as stored.
    - name: labels
      expression: |-
        [object, oldObject].map(o, o == null ? {} : o.metadata.?labels.orValue({}))
    - name: annotations
      expression: |-
        [object, oldObject].map(o, o == null ? {} : o.metadata.?annotations.orValue({}))
    - name: relabelled
      expression: variables.labels[0] != variables.labels[1]
    - name: reannotated
      expression: variables.annotations[0] != variables.annotations[1]
    # Whether the server selects it. If the enabled label is neither true nor false, the phase label answers.
    - name: optedIn
      expression: |-
        variables.labels.map(labels, ($(hasCustomSelector) ||
          labels[?'nsonboard.dev/enabled'].orValue('false').lowerAscii() == 'true' ||
          labels[?'nsonboard.dev/enabled'].orValue('false').lowerAscii() != 'false' &&
          labels[?'nsonboard.dev/phase'].orValue('Removing') != 'Removing') &&
          dyn($(selectorTerms)).all(term, (term.operator in ['In', 'Exists']) == (term.key in labels &&
            (term.operator.contains('Exist') || labels[term.key] in term.values))))
    # The Components whose part records a digest of its inputs. One whose match fails has none.
    - name: parts
      expression: |-
        variables.annotations[1][?'nsonboard.dev/parts'].orValue('')
          .findAll('[^,=]+=[0-9a-z]+[.][0-9a-f]', 1000).map(part, part.split('=')[0])
    # The restricted parameters to which the namespace gives a value of its own. Each has the Components that have it.
    - name: given
      expression: |-
        (dyn(params.spec.?parameters.orValue([]).filter(p, p.?restricted.orValue(false))) +
          dyn(params.?status.?restrictions.orValue([])))
        .filter(p, has(p.label) && p.label != '' ? p.label in variables.labels[0] : p.?annotation.orValue('') in variables.annotations[0])
        .map(p, {
          'name': dyn(p.name), 'default': dyn(p.?default),
          'values': dyn(p.?label.orValue('') != '' ? variables.labels.map(labels, labels[?p.label]) :
            variables.annotations.map(annotations, annotations[?p.annotation])),
          'selectsBy': dyn(has(p.components) ? p.?selectsBy.orValue([]) : ['*']), 'byLabel': dyn(p.?byLabel.orValue({'': {'': [0]}})),
          'components': dyn(has(p.components) ? p.components : [{'name': dyn(params.metadata.name),
            ?'namespaceSelector': dyn(params.spec).?namespaceSelector, ?'match': dyn(params.spec).?match}])
        }).filter(p, p.values[0] != p.default)
    # Each with Components that the request brings its value to, if any. That is all of them, if the value is new. Else they are
    # those that select the namespace now (0) but may not have before (1). A policy cannot evaluate match, so any change of what
    # that reads might do it. Long texts cost less to compare in lists.
    - name: reached
      expression: |-
        variables.given.map(p, {'name': dyn(p.name), 'value': dyn(p.values[0].value()), 'components': dyn(
          [p.values[0]] != [p.values[1]] ? p.components :
          !variables.optedIn[0] ? [] :
          variables.optedIn[1] && p.selectsBy.all(key, key != '*' && variables.labels[0][?key] == variables.labels[1][?key]) ? [] :
          ([''] + p.selectsBy).map(key, p.byLabel[?key][?variables.labels[0][?key].orValue('')].orValue([])
          .map(place, p.components[place]).filter(c, [0, 1].all(i,
            (i == 1 && (!variables.optedIn[1] ||
              (variables.relabelled && c.?match.orValue('').contains('labels') ||
                c.?match.orValue('').contains('annotations') && variables.reannotated) && !(c.name in variables.parts))) ||
            (i == 0) == (c.?namespaceSelector.?matchLabels.orValue({}).all(key,
                variables.labels[i][?key] == optional.of(c.namespaceSelector.matchLabels[key])) &&
              c.?namespaceSelector.?matchExpressions.orValue([]).all(term,
                (term.operator in ['In', 'Exists']) == (term.key in variables.labels[i] &&
                  (term.operator.contains('Exist') || variables.labels[i][term.key] in term.values)))))))
          .filter(found, size(found) > 0)[?0].orValue([]))
        }).filter(p, size(p.components) > 0)
    # The values that take a right, without those of the Component's own that its list has too.
    - name: claims
      expression: |-
        variables.reached.filter(p, p.components[0].name != params.metadata.name || !variables.reached.exists(other,
          other.components[0].name != params.metadata.name && [other.name, other.value] == [p.name, p.value]))
    - name: checks
      expression: |-
        variables.claims.map(p,
          authorizer.group('nsonboard.dev').resource('parameters').subresource(p.name).name(p.value))
    - name: refusals
      expression: |-
        size(variables.claims) > 16 ? [] : variables.claims.map(p, size(p.value) > 1000 ? '' :
          'parameter ' + p.name + ' of Component ' + p.components[0].name + ' is restricted: ' + request.userInfo.username +
          ' lacks the verb use on parameters/' + p.name + ' in the group nsonboard.dev for the value "' + p.value + '"')
  # One expression can afford only two questions to the authorizer, and a message none, so each value has its own.
  validations:
    - expression: size(variables.claims) <= 16
      reason: Forbidden
      message: one request can claim at most 16 values of restricted parameters, so set them in several
    - <<: &refusal
        reason: Forbidden
        # For a value that is too long to quote, or has several lines.
        message: the value of a restricted parameter takes the verb use on parameters/NAME in the group nsonboard.dev
      expression: size(variables.claims) <= 0 || variables.checks[0].check('use').allowed()
      messageExpression: variables.refusals[?0].orValue('')
    - <<: *refusal
      expression: size(variables.claims) <= 1 || variables.checks[1].check('use').allowed()
      messageExpression: variables.refusals[?1].orValue('')
    - <<: *refusal
      expression: size(variables.claims) <= 2 || variables.checks[2].check('use').allowed()
      messageExpression: variables.refusals[?2].orValue('')
    - <<: *refusal
      expression: size(variables.claims) <= 3 || variables.checks[3].check('use').allowed()
      messageExpression: variables.refusals[?3].orValue('')
    - <<: *refusal
      expression: size(variables.claims) <= 4 || variables.checks[4].check('use').allowed()
      messageExpression: variables.refusals[?4].orValue('')
    - <<: *refusal
      expression: size(variables.claims) <= 5 || variables.checks[5].check('use').allowed()
      messageExpression: variables.refusals[?5].orValue('')
    - <<: *refusal
      expression: size(variables.claims) <= 6 || variables.checks[6].check('use').allowed()
      messageExpression: variables.refusals[?6].orValue('')
    - <<: *refusal
      expression: size(variables.claims) <= 7 || variables.checks[7].check('use').allowed()
      messageExpression: variables.refusals[?7].orValue('')
    - <<: *refusal
      expression: size(variables.claims) <= 8 || variables.checks[8].check('use').allowed()
      messageExpression: variables.refusals[?8].orValue('')
    - <<: *refusal
      expression: size(variables.claims) <= 9 || variables.checks[9].check('use').allowed()
      messageExpression: variables.refusals[?9].orValue('')
    - <<: *refusal
      expression: size(variables.claims) <= 10 || variables.checks[10].check('use').allowed()
      messageExpression: variables.refusals[?10].orValue('')
    - <<: *refusal
      expression: size(variables.claims) <= 11 || variables.checks[11].check('use').allowed()
      messageExpression: variables.refusals[?11].orValue('')
    - <<: *refusal
      expression: size(variables.claims) <= 12 || variables.checks[12].check('use').allowed()
      messageExpression: variables.refusals[?12].orValue('')
    - <<: *refusal
      expression: size(variables.claims) <= 13 || variables.checks[13].check('use').allowed()
      messageExpression: variables.refusals[?13].orValue('')
    - <<: *refusal
      expression: size(variables.claims) <= 14 || variables.checks[14].check('use').allowed()
      messageExpression: variables.refusals[?14].orValue('')
    - <<: *refusal
      expression: size(variables.claims) <= 15 || variables.checks[15].check('use').allowed()
      messageExpression: variables.refusals[?15].orValue('')
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: nsonboard-restricted}
spec:
  policyName: nsonboard-restricted
  validationActions: [Deny]
  paramRef:
    # Each evaluation converts the whole Namespace, so one Component lists the others: see internal/restrictions.
    selector:
      matchExpressions: [{key: nsonboard.dev/restrictions-listed, operator: DoesNotExist}]
    parameterNotFoundAction: Allow
