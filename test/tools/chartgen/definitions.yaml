# What the @schema comments in values.yaml refer to.
dnsLabel: {type: string, pattern: '^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$'}
duration: {type: string, pattern: '^[1-9][0-9]*(ms|s|m|h)([0-9]+(ms|s|m|h))*$'}
strings: {type: object, additionalProperties: {type: string}}
stringList: {type: array, items: {type: string}}
nameReference:
  type: object
  additionalProperties: false
  required: [name]
  properties:
    name: {type: string, minLength: 1}
objectReference:
  type: object
  additionalProperties: false
  required: [namespace, name]
  properties:
    namespace: {$ref: '#/definitions/dnsLabel'}
    name: {type: string, minLength: 1}
lookupReference:
  type: object
  additionalProperties: false
  required: [resource, name]
  properties:
    apiGroup: {type: string, pattern: '^[a-z0-9.-]*$'}
    resource: {type: string, pattern: '^[a-z0-9-]+$', not: {const: secrets}}
    namespace: {$ref: '#/definitions/dnsLabel'}
    name: {type: string, minLength: 1}
issuerReference:
  type: object
  additionalProperties: false
  dependencies: {kind: [name], group: [name]}
  properties:
    name: {type: string, minLength: 1}
    kind: {type: string}
    group: {type: string}
policyRule:
  type: object
  additionalProperties: false
  required: [apiGroups, resources, verbs]
  properties:
    apiGroups: {$ref: '#/definitions/stringList'}
    resources: {$ref: '#/definitions/stringList'}
    resourceNames: {$ref: '#/definitions/stringList'}
    verbs: {$ref: '#/definitions/stringList'}
labelSelector:
  type: object
  additionalProperties: false
  properties:
    matchLabels: {$ref: '#/definitions/strings'}
    matchExpressions:
      type: array
      items:
        type: object
        additionalProperties: false
        required: [key, operator]
        properties:
          key: {type: string, minLength: 1}
          operator: {enum: [In, NotIn, Exists, DoesNotExist]}
          values: {$ref: '#/definitions/stringList'}
