---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    controller-gen.kubebuilder.io/version: v0.23.0
    helm.sh/resource-policy: keep
    kustomize.toolkit.fluxcd.io/prune: disabled
    kustomize.toolkit.fluxcd.io/substitute: disabled
  name: components.nsonboard.dev
spec:
  group: nsonboard.dev
  names:
    categories:
    - nsonboard
    kind: Component
    listKind: ComponentList
    plural: components
    singular: component
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.namespaces.active
      name: Active
      type: integer
    - jsonPath: .status.namespaces.pending
      name: Pending
      type: integer
    - jsonPath: .status.namespaces.failed
      name: Failed
      type: integer
    - jsonPath: .status.namespaces.removing
      name: Removing
      type: integer
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.conditions[?(@.type=="RolledOut")].reason
      name: Rollout
      priority: 1
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: Component is one thing that every onboarded namespace needs.
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          kind:
            description: |-
              Kind is a string value representing the REST resource this object represents.
              Servers may infer this from the endpoint the client submits requests to.
              Cannot be updated.
              In CamelCase.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
            type: string
          metadata:
            type: object
          spec:
            description: ComponentSpec says what a namespace gets, and which namespaces
              get it.
            properties:
              budget:
                description: Budget has groups of namespaces share a limit, which
                  the ResourceQuotas among the resources divide.
                properties:
                  group:
                    description: Group is the same text for the namespaces that share
                      a budget.
                    type: string
                  hard:
                    description: Hard maps resources to quantities, as a ResourceQuota's
                      spec.hard does. Where a group's namespaces differ on it, the
                      smallest wins.
                    x-kubernetes-preserve-unknown-fields: true
                required:
                - group
                - hard
                type: object
              dependsOn:
                description: |-
                  DependsOn names Components whose parts must be Active in a namespace
                  first. They are removed from it after this one.
                items:
                  type: string
                maxItems: 32
                type: array
                x-kubernetes-list-type: set
              external:
                description: |-
                  External leaves the work to another program, which consumes the durable
                  and reports the part. It excludes resources and hooks, and cannot be changed.
                type: boolean
              holdPods:
                description: HoldPods admits no pod to a new namespace before this
                  part is Active.
                type: boolean
              hooks:
                description: Hooks are called in order, before the resources.
                items:
                  description: Hook is a signed call to an outside system on onboarding,
                    on a parameter change and on offboarding.
                  properties:
                    caBundle:
                      description: CABundle holds the PEM certificates to trust in
                        place of the system's.
                      type: string
                    name:
                      description: Name is the key of the hook's outputs in hooks.
                      type: string
                    secretRef:
                      description: SecretRef names the Secret, in nsonboard's namespace,
                        that holds the signing key.
                      properties:
                        key:
                          description: Key defaults to "key".
                          type: string
                        name:
                          type: string
                      required:
                      - name
                      type: object
                    timeout:
                      description: Timeout bounds one call. The default is 10s, and
                        the most 30s.
                      pattern: ^([0-9]{1,5}(\.[0-9]+)?(ms|s|m|h))+$
                      type: string
                    url:
                      description: URL is an https address. It takes no expressions.
                      type: string
                  required:
                  - name
                  - secretRef
                  - url
                  type: object
                maxItems: 16
                type: array
              lookups:
                description: Lookups are objects that expressions read. A change of
                  one renders again the parts that read it.
                items:
                  description: Lookup is an object of any kind but Secret, or a list
                    of them, seen by expressions as lookups.<name>. Give ref or list.
                  properties:
                    list:
                      description: 'LookupList chooses the objects of a Lookup: at
                        most 1,000, sorted by name, less those that are being deleted.'
                      properties:
                        apiVersion:
                          type: string
                        kind:
                          type: string
                        matchLabels:
                          additionalProperties:
                            type: string
                          description: MatchLabels are those that each object has.
                            The values may hold ${…} expressions over ns, params and
                            the earlier lookups.
                          maxProperties: 16
                          type: object
                        namespace:
                          description: Namespace is left out for a cluster-scoped
                            kind. It takes no expressions.
                          type: string
                      required:
                      - apiVersion
                      - kind
                      type: object
                    name:
                      description: Name is the key in lookups.
                      type: string
                    optional:
                      description: Optional leaves a missing object out of lookups.
                        Without it the part fails.
                      type: boolean
                    ref:
                      description: LookupRef names the object of a Lookup.
                      properties:
                        apiVersion:
                          type: string
                        kind:
                          type: string
                        name:
                          description: Name may hold ${…} expressions over ns, params
                            and the earlier lookups.
                          type: string
                        namespace:
                          description: |-
                            Namespace is left out for a cluster-scoped kind. It may be ${ns.name}, for an object
                            of the tenant's own, which has a constant name and at most 16 KiB.
                          type: string
                      required:
                      - apiVersion
                      - kind
                      - name
                      type: object
                  required:
                  - name
                  type: object
                maxItems: 16
                type: array
              match:
                description: Match is a CEL condition over ns that a namespace must
                  meet too. Where it cannot be evaluated, the part fails.
                type: string
              namespaceSelector:
                description: NamespaceSelector chooses among the enabled namespaces.
                  Empty means all.
                properties:
                  matchExpressions:
                    description: matchExpressions is a list of label selector requirements.
                      The requirements are ANDed.
                    items:
                      description: |-
                        A label selector requirement is a selector that contains values, a key, and an operator that
                        relates the key and values.
                      properties:
                        key:
                          description: key is the label key that the selector applies
                            to.
                          type: string
                        operator:
                          description: |-
                            operator represents a key's relationship to a set of values.
                            Valid operators are In, NotIn, Exists and DoesNotExist.
                          type: string
                        values:
                          description: |-
                            values is an array of string values. If the operator is In or NotIn,
                            the values array must be non-empty. If the operator is Exists or DoesNotExist,
                            the values array must be empty. This array is replaced during a strategic
                            merge patch.
                          items:
                            type: string
                          type: array
                          x-kubernetes-list-type: atomic
                      required:
                      - key
                      - operator
                      type: object
                    type: array
                    x-kubernetes-list-type: atomic
                  matchLabels:
                    additionalProperties:
                      type: string
                    description: |-
                      matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels
                      map is equivalent to an element of matchExpressions, whose key field is "key", the
                      operator is "In", and the values array contains only "value". The requirements are ANDed.
                    type: object
                type: object
                x-kubernetes-map-type: atomic
              parameters:
                description: Parameters are values that a tenant sets on the namespace,
                  seen by expressions as params.
                items:
                  description: Parameter is a string read from one label or annotation
                    of the namespace.
                  properties:
                    annotation:
                      description: Annotation is the annotation to read. Give this
                        or label.
                      type: string
                    default:
                      description: Default is used where the namespace has no value.
                        Without it the parameter is required.
                      type: string
                    description:
                      description: Description is a line for tenants. nsonboard explain
                        shows it, and so does the part when the value is wrong.
                      maxLength: 1024
                      type: string
                    enum:
                      description: Enum lists the values allowed.
                      items:
                        type: string
                      maxItems: 256
                      type: array
                    label:
                      description: Label is the label to read. Give this or annotation.
                      type: string
                    name:
                      description: Name is the key in params.
                      type: string
                    pattern:
                      description: Pattern is a regular expression (RE2) that the
                        value must match. Anchor it with ^ and $.
                      type: string
                    restricted:
                      description: |-
                        Restricted makes it take a right to set or change the value, or to opt in with it: the verb use on
                        parameters/<name> in the group nsonboard.dev, with the value as the resource name. The default takes none.
                      type: boolean
                  required:
                  - name
                  type: object
                maxItems: 64
                type: array
              removalPolicy:
                description: |-
                  RemovalPolicy says what becomes of the objects when a namespace leaves or
                  the Component is deleted. The default is Delete.
                enum:
                - Delete
                - Orphan
                type: string
              resources:
                description: Resources are applied in order.
                items:
                  description: Resource is one object, or one for each item of forEach.
                    Give manifest or copy.
                  properties:
                    adopt:
                      description: |-
                        Adopt takes over, in place, an object that is someone else's or was released. One that another Component has let go
                        takes it only if that has another serviceAccountRef, or protects or keeps it as this one does not.
                      type: boolean
                    copy:
                      description: Copy keeps a copy of a Secret or ConfigMap in the
                        namespace.
                      properties:
                        annotations:
                          additionalProperties:
                            type: string
                          description: Annotations are put on the copy.
                          type: object
                        as:
                          description: As is the copy's name. The default is the source's.
                          type: string
                        keys:
                          description: Keys limits the copy to these keys, which must
                            exist. The default is all.
                          items:
                            type: string
                          type: array
                        kind:
                          enum:
                          - Secret
                          - ConfigMap
                          type: string
                        labels:
                          additionalProperties:
                            type: string
                          description: Labels are put on the copy.
                          type: object
                        name:
                          description: Name is the source's. Give this or selector.
                          type: string
                        namespace:
                          type: string
                        selector:
                          description: Selector copies every source in the namespace
                            that matches, now or later. The copy of one that goes
                            is pruned.
                          properties:
                            matchExpressions:
                              description: matchExpressions is a list of label selector
                                requirements. The requirements are ANDed.
                              items:
                                description: |-
                                  A label selector requirement is a selector that contains values, a key, and an operator that
                                  relates the key and values.
                                properties:
                                  key:
                                    description: key is the label key that the selector
                                      applies to.
                                    type: string
                                  operator:
                                    description: |-
                                      operator represents a key's relationship to a set of values.
                                      Valid operators are In, NotIn, Exists and DoesNotExist.
                                    type: string
                                  values:
                                    description: |-
                                      values is an array of string values. If the operator is In or NotIn,
                                      the values array must be non-empty. If the operator is Exists or DoesNotExist,
                                      the values array must be empty. This array is replaced during a strategic
                                      merge patch.
                                    items:
                                      type: string
                                    type: array
                                    x-kubernetes-list-type: atomic
                                required:
                                - key
                                - operator
                                type: object
                              type: array
                              x-kubernetes-list-type: atomic
                            matchLabels:
                              additionalProperties:
                                type: string
                              description: |-
                                matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels
                                map is equivalent to an element of matchExpressions, whose key field is "key", the
                                operator is "In", and the values array contains only "value". The requirements are ANDed.
                              type: object
                          type: object
                          x-kubernetes-map-type: atomic
                        type:
                          description: Type is the type of a Secret's copy. The default
                            is the source's.
                          type: string
                      required:
                      - kind
                      - namespace
                      type: object
                    forEach:
                      description: ForEach is a CEL list. The object is rendered once
                        for each entry, bound to item.
                      type: string
                    literal:
                      description: Literal takes the manifest as it stands, with no
                        expressions.
                      type: boolean
                    manifest:
                      description: |-
                        Manifest is an object of any kind. Its values and map keys may hold ${…}
                        expressions. It goes into the onboarded namespace unless it names another
                        or is cluster-scoped.
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    mode:
                      description: |-
                        Mode is Enforce (the default), which repairs the fields given;
                        CreateOnce, which lets the tenant edit the object; Initial, which lets the
                        tenant delete it too; or Patch, which puts the fields on someone else's object.
                      enum:
                      - Enforce
                      - CreateOnce
                      - Initial
                      - Patch
                      type: string
                    protect:
                      description: Protect has the API server refuse a tenant's edit
                        or delete of the object.
                      type: boolean
                    prune:
                      description: |-
                        Prune set to false means nsonboard never deletes the object. That is the
                        default for CreateOnce objects, for the kinds that hold data (Namespaces, CRDs, and volumes with their claims and snapshots),
                        and for adopted objects. An adopted role, binding, NetworkPolicy, quota or LimitRange is pruned unless the namespace
                        opts out or the Component is deleted.
                      type: boolean
                    readyWhen:
                      description: ReadyWhen is a CEL condition over self, the object
                        as stored. The part is Pending until it holds.
                      type: string
                    recreate:
                      description: |-
                        Recreate deletes and creates the object when an immutable field changes.
                        RoleBindings and ClusterRoleBindings are always recreated. A kind that holds data also takes prune: true.
                      type: boolean
                    selector:
                      description: |-
                        Selector makes a Patch apply to every matching object of its kind in the
                        namespace, in place of one name. Empty matches all.
                      properties:
                        matchExpressions:
                          description: matchExpressions is a list of label selector
                            requirements. The requirements are ANDed.
                          items:
                            description: |-
                              A label selector requirement is a selector that contains values, a key, and an operator that
                              relates the key and values.
                            properties:
                              key:
                                description: key is the label key that the selector
                                  applies to.
                                type: string
                              operator:
                                description: |-
                                  operator represents a key's relationship to a set of values.
                                  Valid operators are In, NotIn, Exists and DoesNotExist.
                                type: string
                              values:
                                description: |-
                                  values is an array of string values. If the operator is In or NotIn,
                                  the values array must be non-empty. If the operator is Exists or DoesNotExist,
                                  the values array must be empty. This array is replaced during a strategic
                                  merge patch.
                                items:
                                  type: string
                                type: array
                                x-kubernetes-list-type: atomic
                            required:
                            - key
                            - operator
                            type: object
                          type: array
                          x-kubernetes-list-type: atomic
                        matchLabels:
                          additionalProperties:
                            type: string
                          description: |-
                            matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels
                            map is equivalent to an element of matchExpressions, whose key field is "key", the
                            operator is "In", and the values array contains only "value". The requirements are ANDed.
                          type: object
                      type: object
                      x-kubernetes-map-type: atomic
                    when:
                      description: When is a CEL condition. Where it is false the
                        object is left out. It sees item.
                      type: string
                  type: object
                maxItems: 200
                type: array
              rollout:
                description: Rollout stages edits and limits removals.
                properties:
                  maxFailures:
                    description: MaxFailures is how many new failures a rollout bears
                      before it halts.
                    format: int32
                    minimum: 0
                    type: integer
                  maxRemovals:
                    anyOf:
                    - type: integer
                    - type: string
                    description: |-
                      MaxRemovals is the share or number of namespaces that may, without approval, lose all the
                      Component's objects within ten minutes, or any by one change of a lookup or a source. Ten always may.
                      The default is 25%, and 100% turns the guard off.
                    x-kubernetes-int-or-string: true
                  pause:
                    description: Pause is the wait after each wave is Active.
                    pattern: ^([0-9]{1,5}(\.[0-9]+)?(ms|s|m|h))+$
                    type: string
                  waves:
                    description: Waves get an edit one after another, and then the
                      rest do. Without waves it goes everywhere.
                    items:
                      description: Wave takes namespaces, in name order, from those
                        that no earlier wave took.
                      properties:
                        selector:
                          description: Selector limits the wave to matching namespaces.
                          properties:
                            matchExpressions:
                              description: matchExpressions is a list of label selector
                                requirements. The requirements are ANDed.
                              items:
                                description: |-
                                  A label selector requirement is a selector that contains values, a key, and an operator that
                                  relates the key and values.
                                properties:
                                  key:
                                    description: key is the label key that the selector
                                      applies to.
                                    type: string
                                  operator:
                                    description: |-
                                      operator represents a key's relationship to a set of values.
                                      Valid operators are In, NotIn, Exists and DoesNotExist.
                                    type: string
                                  values:
                                    description: |-
                                      values is an array of string values. If the operator is In or NotIn,
                                      the values array must be non-empty. If the operator is Exists or DoesNotExist,
                                      the values array must be empty. This array is replaced during a strategic
                                      merge patch.
                                    items:
                                      type: string
                                    type: array
                                    x-kubernetes-list-type: atomic
                                required:
                                - key
                                - operator
                                type: object
                              type: array
                              x-kubernetes-list-type: atomic
                            matchLabels:
                              additionalProperties:
                                type: string
                              description: |-
                                matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels
                                map is equivalent to an element of matchExpressions, whose key field is "key", the
                                operator is "In", and the values array contains only "value". The requirements are ANDed.
                              type: object
                          type: object
                          x-kubernetes-map-type: atomic
                        size:
                          anyOf:
                          - type: integer
                          - type: string
                          description: Size is a number, or a share of the namespaces
                            that the rollout changes.
                          x-kubernetes-int-or-string: true
                      type: object
                    maxItems: 32
                    type: array
                type: object
              serviceAccountRef:
                description: |-
                  ServiceAccountRef names the account whose rights are used for the
                  resources. Only someone who may impersonate it can write the Component.
                properties:
                  name:
                    type: string
                  namespace:
                    type: string
                required:
                - name
                - namespace
                type: object
              suspend:
                description: Suspend stops all writes and removals. Existing parts
                  keep their state, and new ones stay Pending.
                type: boolean
              variables:
                description: Variables are values that expressions see as vars. An
                  edit of one goes out in waves.
                items:
                  description: Variable is a value with a name, seen by expressions
                    as vars.<name>.
                  properties:
                    name:
                      description: Name is the key in vars.
                      type: string
                    value:
                      description: Value is any YAML. It may hold ${…} expressions
                        over ns, params, lookups and the earlier variables.
                      x-kubernetes-preserve-unknown-fields: true
                  required:
                  - name
                  - value
                  type: object
                maxItems: 64
                type: array
              watchScope:
                description: |-
                  WatchScope is Cluster (the default) or Namespace, which watches each
                  namespace apart and so needs no cluster-wide list or watch right.
                enum:
                - Cluster
                - Namespace
                type: string
            type: object
            x-kubernetes-validations:
            - fieldPath: .external
              message: 'cannot be changed, since neither side can remove what the
                other has made: delete the Component and create it again, or use another
                name'
              reason: FieldValueForbidden
              rule: (has(self.external) && self.external) == (has(oldSelf.external)
                && oldSelf.external)
          status:
            default:
              observedGeneration: -1
            description: ComponentStatus sums up a Component across its namespaces.
              Its size does not grow with them.
            properties:
              conditions:
                items:
                  description: Condition contains details for one aspect of the current
                    state of this API Resource.
                  properties:
                    lastTransitionTime:
                      description: |-
                        lastTransitionTime is the last time the condition transitioned from one status to another.
                        This should be when the underlying condition changed.  If that is not known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: |-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      description: |-
                        observedGeneration represents the .metadata.generation that the condition was set based upon.
                        For instance, if .metadata.generation is currently 12, but the .status.conditions[x].observedGeneration is 9, the condition is out of date
                        with respect to the current state of the instance.
                      format: int64
                      minimum: 0
                      type: integer
                    reason:
                      description: |-
                        reason contains a programmatic identifier indicating the reason for the condition's last transition.
                        Producers of specific condition types may define expected values and meanings for this field,
                        and whether the values are considered a guaranteed API.
                        The value should be a CamelCase string.
                        This field may not be empty.
                      maxLength: 1024
                      minLength: 1
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      maxLength: 316
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              failures:
                description: Failures holds the first ten failed parts, by namespace.
                items:
                  description: Failure is one failed part.
                  properties:
                    message:
                      type: string
                    namespace:
                      type: string
                    reason:
                      type: string
                  required:
                  - message
                  - namespace
                  - reason
                  type: object
                type: array
              kinds:
                description: |-
                  Kinds lists, as Kind.group, the kinds of which the Component may have
                  objects. A kind is added before its first object is made.
                items:
                  type: string
                type: array
              missingRules:
                description: MissingRules are the RBAC rules to add for the rights
                  that were refused.
                items:
                  description: |-
                    PolicyRule holds information that describes a policy rule, but does not contain information
                    about who the rule applies to or which namespace the rule applies to.
                  properties:
                    apiGroups:
                      description: |-
                        apiGroups is the name of the APIGroup that contains the resources.  If multiple API groups are specified, any action requested against one of
                        the enumerated resources in any API group will be allowed. "" represents the core API group and "*" represents all API groups.
                      items:
                        type: string
                      type: array
                      x-kubernetes-list-type: atomic
                    nonResourceURLs:
                      description: |-
                        nonResourceURLs is a set of partial urls that a user should have access to.  *s are allowed, but only as the full, final step in the path
                        Since non-resource URLs are not namespaced, this field is only applicable for ClusterRoles referenced from a ClusterRoleBinding.
                        Rules can either apply to API resources (such as "pods" or "secrets") or non-resource URL paths (such as "/api"),  but not both.
                      items:
                        type: string
                      type: array
                      x-kubernetes-list-type: atomic
                    resourceNames:
                      description: resourceNames is an optional white list of names
                        that the rule applies to.  An empty set means that everything
                        is allowed.
                      items:
                        type: string
                      type: array
                      x-kubernetes-list-type: atomic
                    resources:
                      description: resources is a list of resources this rule applies
                        to. '*' represents all resources.
                      items:
                        type: string
                      type: array
                      x-kubernetes-list-type: atomic
                    verbs:
                      description: verbs is a list of Verbs that apply to ALL the
                        ResourceKinds contained in this rule. '*' represents all verbs.
                      items:
                        type: string
                      type: array
                      x-kubernetes-list-type: atomic
                  required:
                  - verbs
                  type: object
                type: array
              namespaces:
                description: NamespaceCounts counts a Component's parts by phase.
                properties:
                  active:
                    format: int32
                    type: integer
                  failed:
                    format: int32
                    type: integer
                  pending:
                    format: int32
                    type: integer
                  removing:
                    format: int32
                    type: integer
                  total:
                    format: int32
                    type: integer
                required:
                - active
                - failed
                - pending
                - removing
                - total
                type: object
              observedGeneration:
                description: ObservedGeneration is the generation that the status
                  is about, or -1 before nsonboard has seen the Component.
                format: int64
                type: integer
              outdated:
                description: Outdated is set while namespaces have yet to get a change
                  of a label, a lookup, a source or the time.
                properties:
                  count:
                    format: int32
                    type: integer
                  namespaces:
                    description: Namespaces holds names, and ranges of names such
                      as blog..shop. The hundredth takes in all that are left, and
                      any between them.
                    items:
                      type: string
                    type: array
                required:
                - count
                - namespaces
                type: object
              recentRemovals:
                description: RecentRemovals is the removal guard's count, which so
                  outlives a restart.
                properties:
                  count:
                    format: int32
                    maximum: 1000000
                    type: integer
                  lastAt:
                    format: date-time
                    type: string
                required:
                - count
                - lastAt
                type: object
              removalsOwed:
                description: RemovalsOwed is set while a hook or an external subscriber
                  has yet to confirm a removal.
                properties:
                  count:
                    format: int32
                    type: integer
                  sample:
                    items:
                      description: OwedRemoval is a removal that an outside system
                        has yet to confirm.
                      properties:
                        namespace:
                          type: string
                        record:
                          description: Record names a ConfigMap in nsonboard's namespace.
                            Deleting it drops the removal.
                          type: string
                      required:
                      - namespace
                      - record
                      type: object
                    type: array
                required:
                - count
                type: object
              restrictions:
                description: Restrictions lists the restricted parameters of other
                  Components, so that the admission policy finds them all in one.
                items:
                  description: Restriction is a restricted parameter, and the Components
                    that have it.
                  properties:
                    annotation:
                      type: string
                    byLabel:
                      additionalProperties:
                        additionalProperties:
                          items:
                            format: int32
                            type: integer
                          type: array
                        type: object
                      description: ByLabel has each one's place in Components, under
                        the key and the value of a label that it requires, or else
                        under "" and "".
                      type: object
                    components:
                      items:
                        description: RestrictedComponent says which namespaces a Component
                          is for.
                        properties:
                          match:
                            type: string
                          name:
                            type: string
                          namespaceSelector:
                            description: |-
                              A label selector is a label query over a set of resources. The result of matchLabels and
                              matchExpressions are ANDed. An empty label selector matches all objects. A null
                              label selector matches no objects.
                            properties:
                              matchExpressions:
                                description: matchExpressions is a list of label selector
                                  requirements. The requirements are ANDed.
                                items:
                                  description: |-
                                    A label selector requirement is a selector that contains values, a key, and an operator that
                                    relates the key and values.
                                  properties:
                                    key:
                                      description: key is the label key that the selector
                                        applies to.
                                      type: string
                                    operator:
                                      description: |-
                                        operator represents a key's relationship to a set of values.
                                        Valid operators are In, NotIn, Exists and DoesNotExist.
                                      type: string
                                    values:
                                      description: |-
                                        values is an array of string values. If the operator is In or NotIn,
                                        the values array must be non-empty. If the operator is Exists or DoesNotExist,
                                        the values array must be empty. This array is replaced during a strategic
                                        merge patch.
                                      items:
                                        type: string
                                      type: array
                                      x-kubernetes-list-type: atomic
                                  required:
                                  - key
                                  - operator
                                  type: object
                                type: array
                                x-kubernetes-list-type: atomic
                              matchLabels:
                                additionalProperties:
                                  type: string
                                description: |-
                                  matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels
                                  map is equivalent to an element of matchExpressions, whose key field is "key", the
                                  operator is "In", and the values array contains only "value". The requirements are ANDed.
                                type: object
                            type: object
                            x-kubernetes-map-type: atomic
                        required:
                        - name
                        type: object
                      type: array
                    default:
                      type: string
                    label:
                      type: string
                    name:
                      type: string
                    selectsBy:
                      description: SelectsBy holds the labels that their selectors
                        read, and * if one has a match.
                      items:
                        type: string
                      type: array
                  required:
                  - byLabel
                  - components
                  - name
                  type: object
                type: array
              revision:
                description: Revision is a hash of the fields that decide what a namespace
                  gets.
                type: string
              revisions:
                description: Revisions holds those in use of an external Component,
                  for a subscriber that starts while namespaces are on an earlier
                  one.
                items:
                  description: RevisionInUse is what a subscriber needs to know of
                    a revision.
                  properties:
                    name:
                      type: string
                    parameters:
                      items:
                        description: Parameter is a string read from one label or
                          annotation of the namespace.
                        properties:
                          annotation:
                            description: Annotation is the annotation to read. Give
                              this or label.
                            type: string
                          default:
                            description: Default is used where the namespace has no
                              value. Without it the parameter is required.
                            type: string
                          description:
                            description: Description is a line for tenants. nsonboard
                              explain shows it, and so does the part when the value
                              is wrong.
                            maxLength: 1024
                            type: string
                          enum:
                            description: Enum lists the values allowed.
                            items:
                              type: string
                            maxItems: 256
                            type: array
                          label:
                            description: Label is the label to read. Give this or
                              annotation.
                            type: string
                          name:
                            description: Name is the key in params.
                            type: string
                          pattern:
                            description: Pattern is a regular expression (RE2) that
                              the value must match. Anchor it with ^ and $.
                            type: string
                          restricted:
                            description: |-
                              Restricted makes it take a right to set or change the value, or to opt in with it: the verb use on
                              parameters/<name> in the group nsonboard.dev, with the value as the resource name. The default takes none.
                            type: boolean
                        required:
                        - name
                        type: object
                      type: array
                  required:
                  - name
                  type: object
                type: array
              rollout:
                description: Rollout is set while an edit goes out in waves.
                properties:
                  match:
                    type: string
                  newFailures:
                    description: NewFailures counts the parts that began to fail during
                      the rollout.
                    format: int32
                    type: integer
                  revision:
                    description: Revision is the one that goes out.
                    type: string
                  selector:
                    description: Selector and Match choose the namespaces that it
                      goes out to.
                    type: string
                  startedAt:
                    format: date-time
                    type: string
                  updated:
                    description: Updated counts the namespaces that the rollout has
                      made Active on Revision.
                    format: int32
                    type: integer
                  wave:
                    description: Wave is the wave under way, from 1 to Waves. The
                      last is the rest.
                    format: int32
                    type: integer
                  waveDoneAt:
                    description: WaveDoneAt is when the wave became Active, and its
                      pause began.
                    format: date-time
                    type: string
                  waves:
                    format: int32
                    type: integer
                required:
                - newFailures
                - revision
                - startedAt
                - updated
                - wave
                - waves
                type: object
              stableMatch:
                description: StableMatch is the last match that did.
                type: string
              stableRevision:
                description: StableRevision is the last revision that passed all its
                  waves.
                type: string
              stableSelector:
                description: StableSelector is the last namespaceSelector that did,
                  as kubectl's -l takes it. Empty means all.
                type: string
              usedApprovals:
                description: UsedApprovals holds the latest approvals that were used,
                  so that one which is applied again counts for nothing.
                items:
                  description: UsedApproval is an approval that has covered a change.
                  properties:
                    generation:
                      description: Generation is that of the Component, while the
                        change is still under way.
                      format: int64
                      type: integer
                    value:
                      description: Value is that of the annotation.
                      type: string
                  required:
                  - value
                  type: object
                type: array
            type: object
        required:
        - spec
        type: object
        x-kubernetes-validations:
        - message: metadata.name must be a DNS label (at most 63 lower-case letters,
            digits and hyphens), since it also names a durable consumer
          rule: self.metadata.name.matches('^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$')
    served: true
    storage: true
    subresources:
      status: {}
