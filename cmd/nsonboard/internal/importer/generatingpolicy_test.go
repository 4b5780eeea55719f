package importer_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/nsonboard/nsonboard/cmd/nsonboard/internal/importer"
	"github.com/nsonboard/nsonboard/cmd/nsonboard/internal/importer/expr"
)

const onCreate = "apiGroups: [''], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [namespaces]"

// generating imports a policy with some fields of its spec. In them, LABELS are the namespace's and MAP(…) is a ConfigMap of that name.
func generating(t *testing.T, spec string, more ...string) imported {
	t.Helper()
	if !strings.Contains(spec, "matchConstraints") {
		spec += ", matchConstraints: {resourceRules: [{" + onCreate + "}]}"
	}
	if !strings.Contains(spec, "generate:") {
		spec += `, generate: [{expression: "APPLY [MAP('c')MAP])"}]`
	}
	spec = strings.NewReplacer("LABELS", "object.metadata.labels", "APPLY", "generator.apply(object.metadata.name,", ")MAP", "})}",
		"MAP(", "{'apiVersion': dyn('v1'), 'kind': dyn('ConfigMap'), 'metadata': dyn({'name': ").Replace(spec)
	policy := "{apiVersion: policies.kyverno.io/v1, kind: GeneratingPolicy, metadata: {name: p}, spec: {" + spec + "}}"
	result := importText(t, strings.Join(append(more, policy), "\n---\n"), importer.Options{})
	if strings.Contains(result.output, "dyn(") {
		t.Errorf("dyn is left in:\n%s", result.output)
	}
	return result
}

func TestWhichNamespacesAGeneratingPolicyIsFor(t *testing.T) {
	const rules = "matchConstraints: {resourceRules: [{" + onCreate
	when := func(expression string) string {
		return fmt.Sprintf("matchConditions: [{name: a, expression: %q}]", expression)
	}
	for spec, want := range map[string]string{
		rules + ", resourceNames: [bare]}]}":                                                                             "bare/c",
		rules + "}], excludeResourceRules: [{" + onCreate + ", resourceNames: [bare]}]}":                                 "shop-prod/c ci-dev/c",
		rules + "}], namespaceSelector: {matchLabels: {env: dev}}}":                                                      "ci-dev/c",
		rules + "}], objectSelector: {matchLabels: {env: prod}}}":                                                        "shop-prod/c",
		when("LABELS['env'] != 'dev'"):                                                                                   "shop-prod/c",
		when("!(LABELS.team == 'Web' && object.metadata.name != 'bare')"):                                                "bare/c",
		when("LABELS.team == 'x' || LABELS.env == 'dev'"):                                                                "ci-dev/c",
		when("!has(LABELS.env) || LABELS.env == 'dev'"):                                                                  "ci-dev/c bare/c",
		when("object.metadata.?labels[?'env'].orValue('') in ['', 'prod']"):                                              "shop-prod/c bare/c",
		when("!has(object.metadata.deletionTimestamp) && LABELS.exists(ns, ns == 'team' && object.metadata.name != ns)"): "shop-prod/c",
	} {
		t.Run(spec, func(t *testing.T) { generating(t, spec).gives(want) })
	}
	const exception = "{apiVersion: policies.kyverno.io/v1, kind: PolicyException, metadata: {name: e}, spec: {policyRefs: [{kind: GeneratingPolicy, name: p}], %s}}"
	generating(t, "variables: []", fmt.Sprintf(exception, when("object.metadata.name == 'bare'"))).gives("shop-prod/c ci-dev/c")
}

func TestWhatAGeneratingPolicyMakes(t *testing.T) {
	const variables = `variables: [{name: groups, expression: "object.metadata.annotations.groups.split(',')"}, {name: one, expression: "MAP('one')MAP"},
{name: shared, expression: "resource.List('v1', 'configmaps', 'platform', {'share': 'all'})"}, {name: unused, expression: "http.get('x')"}], `
	for expression, want := range map[string]string{
		"APPLY [variables.one] + (has(LABELS.team) ? [MAP('team')MAP] : []))":                    "shop-prod/one shop-prod/team ci-dev/one bare/one",
		"APPLY [variables.one, MAP(LABELS.env)MAP])":                                             "shop-prod/one shop-prod/prod ci-dev/one ci-dev/dev",
		"has(LABELS.team) && APPLY [variables.one]) && APPLY [MAP('two')MAP])":                   "shop-prod/one shop-prod/two",
		"variables.groups.all(ns, APPLY [MAP(ns + '-' + object.metadata.name)MAP]))":             "shop-prod/dev-shop-prod shop-prod/ops-shop-prod",
		"APPLY variables.groups.map(g, MAP(g)MAP))":                                              "shop-prod/dev shop-prod/ops",
		"['edge'].all(to, generator.apply(to, [MAP(object.metadata.name)MAP]))":                  "edge/shop-prod edge/ci-dev edge/bare",
		"!has(LABELS.team) || APPLY [resource.get('v1', 'configmaps', 'platform', 'env-prod')])": "shop-prod/env-prod",
		"APPLY [variables.shared])":                                                              "shop-prod/limits ci-dev/limits bare/limits",
		"variables.shared.items.all(one, APPLY [one]))":                                          "shop-prod/limits ci-dev/limits bare/limits",
		"APPLY [variables.one]) && APPLY [variables.one])":                                       "shop-prod/one ci-dev/one bare/one",
	} {
		t.Run(expression, func(t *testing.T) {
			generating(t, fmt.Sprintf("%sgenerate: [{expression: %q}]", variables, expression)).gives(want)
		})
	}
}

func TestAGeneratingPolicysValues(t *testing.T) {
	const variables = `variables: [{name: sizes, expression: "{'prod': dyn(3), 'dev': dyn('1')}"},
{name: limits, expression: "resource.get('v1', 'configmaps', 'platform', 'limits')"}], `
	for text, want := range map[string]string{
		`(( variables.sizes[LABELS.env] ))`:                                      `[3,"1"]`,
		`(( variables.limits.data[LABELS.env] ))!`:                               `["50!","5!"]`,
		`(( {'of': dyn([object.metadata.name]), 'n': dyn(2.5 * 2.0)} ))`:         `[{"n":5,"of":["shop-prod"]},{"n":5,"of":["ci-dev"]},{"n":5,"of":["bare"]}]`,
		`\((a)) ${b} $(( string(size(object.metadata.name) - (1 + 1)) + '))' ))`: `["((a)) ${b} $7))","((a)) ${b} $4))","((a)) ${b} $2))"]`,
		`(( object.metadata.?annotations['groups'].orValue('none') ))`:           `["dev,ops","none","none"]`,
		`(( cel.bind(n, object.metadata.name, n.split('-')[1]) ))`:               `["prod","dev"]`,
		`yes`: `["yes","yes","yes"]`,
	} {
		t.Run(text, func(t *testing.T) {
			template := "apiVersion: example.com/v1\nkind: Thing\nmetadata: {name: c, namespace: (( object.metadata.name ))}\nspec: >-\n  " + text
			result := generating(t, fmt.Sprintf("%sgenerate: [{template: {interpolate: cel, value: %q}}]", variables, template))
			var values []any
			for _, o := range result.objects() {
				values = append(values, o.Content.Object["spec"])
			}
			if got := expr.JSON(values); got != want {
				t.Errorf("got %s, want %s from:\n%s", got, want, result.output)
			}
		})
	}
}

func TestAGeneratingPolicysEvaluation(t *testing.T) {
	for evaluation, want := range map[string]string{
		"":                             "- mode: Initial\n      adopt: true\n      manifest:\n        apiVersion: v1\n        kind: ConfigMap\n",
		"synchronize: {enabled: true}": "- adopt: true\n      prune: true\n",
		"synchronize: {enabled: true}, orphanDownstreamOnPolicyDelete: {enabled: true}": "prune: false",
		"generateExisting: {enabled: false}":                                            "older than the policy",
	} {
		contains(t, generating(t, "evaluation: {"+evaluation+"}").output, want)
	}
	generating(t, `evaluation: {synchronize: {enabled: true}}, matchConditions: [{name: a, expression: "LABELS.env == 'dev'"}]`).givesOrFails("ci-dev/c", "bare", "no such key: env")
}

func TestAGeneratingPolicyThatIsNotTranslatedIsNamed(t *testing.T) {
	generate := func(expression string) string { return fmt.Sprintf("generate: [{expression: %q}]", expression) }
	doubling := []string{"{name: v0, expression: object.metadata.name}"}
	for i := range 40 {
		doubling = append(doubling, fmt.Sprintf("{name: v%d, expression: 'variables.v%d + variables.v%[2]d'}", i+1, i))
	}
	for spec, want := range map[string]string{
		"novelty: 1": "spec.novelty: unknown field",
		"matchConstraints: {resourceRules: [{" + strings.Replace(onCreate, "namespaces", "secrets", 1) + "}]}": "a Namespace's creation",
		generate("APPLY ["): "this is no CEL",
		generate("APPLY [MAP(request.userInfo.username)MAP])"):                                                      "not who created it",
		generate("APPLY [MAP(oldObject.metadata.name)MAP])"):                                                        "the variable oldObject",
		generate("APPLY [MAP(LABELS.a.find('x'))MAP])"):                                                             "find",
		generate("LABELS.all(a, a != 'env' && APPLY [MAP(a)MAP]))"):                                                 "that always holds",
		generate(strings.Repeat("[1, 2, 3, 4, 5, 6].all(n, ", 9) + "APPLY [MAP('a')MAP])" + strings.Repeat(")", 9)): "more than the limit of 500",
		generate("APPLY [object])"):                                                                                 "as a whole",
		generate("APPLY [MAP(resource.get('v1', 'secrets', 'a', 'b').type)MAP])"):                                   "no expression may read",
		generate("APPLY [resource.get('v1', 'secrets', 'a', object.metadata.name)])"):                               "the same for every namespace",
		generate("APPLY [resource.list('networking.k8s.io/v1', 'networkpolicies', 'a')])"):                          "no NetworkPolicy",
		generate("LABELS.all(a, LABELS.all(b, APPLY [MAP(a + b)MAP])))"):                                            "a loop within a loop",
		"generate: [{template: {interpolate: cel, value: 'a: (( b'}}]":                                              "has no CEL and ))",
		"generate: [{template: {value: '{apiVersion: v1, kind: Secret, metadata: {name: a}}'}}]":                    "the namespace is missing",
		"variables: [" + strings.Join(doubling, ", ") + "], " + generate("APPLY [MAP(variables.v40)MAP])"):          "too long",
	} {
		t.Run(want, func(t *testing.T) {
			result := generating(t, spec)
			if contains(t, strings.Join(result.Refusals, "\n"), "stdin:1: GeneratingPolicy p is not imported: ", want); result.output != "" {
				t.Errorf("it prints:\n%s", result.output)
			}
		})
	}
}

func TestAnEntryThatFailsStopsTheLaterOnes(t *testing.T) {
	for first, want := range map[string]string{
		"APPLY [MAP(LABELS.team.lowerAscii())MAP])":                                     "shop-prod/web shop-prod/last",
		"object.metadata.annotations.groups.split(',').all(g, APPLY [MAP(g)MAP]))":      "shop-prod/dev shop-prod/ops shop-prod/last",
		"object.metadata.name.split('-').all(word, APPLY [MAP(word + LABELS.env)MAP]))": "shop-prod/shopprod shop-prod/prodprod shop-prod/last ci-dev/cidev ci-dev/devdev ci-dev/last",
	} {
		generating(t, fmt.Sprintf(`generate: [{expression: %q}, {expression: "APPLY [MAP('last')MAP])"}]`, first)).gives(want)
	}
}
