package importer_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/nsonboard/nsonboard/cmd/nsonboard/internal/importer"
)

const (
	onNamespaces = "match: {any: [{resources: {kinds: [Namespace]}}]}, "
	here         = `namespace: "{{request.object.metadata.name}}"`
	makesOne     = "generate: {kind: ConfigMap, name: c, " + here + ", data: {}}"
)

// policy has one rule on each line from the fifth. In them, LABELS and ANNOTATIONS are the namespace's.
func policy(t *testing.T, rules ...string) imported {
	t.Helper()
	text := "apiVersion: kyverno.io/v1\nkind: ClusterPolicy\nmetadata: {name: p}\nspec: {rules: [\n"
	for i, rule := range rules {
		text += fmt.Sprintf("  {name: r%d, %s},\n", i, strings.ReplaceAll(rule, "\n", " "))
	}
	text = strings.NewReplacer("LABELS", "request.object.metadata.labels", "ANNOTATIONS", "request.object.metadata.annotations").Replace(text)
	return importText(t, text+" ]}", importer.Options{})
}

func TestMatchAndExclude(t *testing.T) {
	const shop, ci, bare = "shop-prod/c", "ci-dev/c", "bare/c"
	for _, c := range []struct {
		filters string
		want    []string
	}{
		{"match: {resources: {kinds: [v1/Namespace], name: 'shop-*'}}", []string{shop}},
		{"match: {resources: {kinds: [Namespace], names: [bare, '*-d?v']}}", []string{ci, bare}},
		{"match: {resources: {kinds: [Namespace], namespaces: ['*p-p*', 'b.re']}}", []string{shop}},
		{"match: {resources: {kinds: [Namespace], annotations: {'gr*': '*ops'}}}", []string{shop}},
		{"match: {resources: {kinds: [Namespace], selector: {matchLabels: {env: '?*'}}}}", []string{shop, ci}},
		{"match: {resources: {kinds: [Namespace], selector: {matchLabels: {blank: '?*'}}}}", nil},
		{"match: {resources: {kinds: [Namespace], selector: {matchLabels: {blank: '*', 'example.com/*': '1?'}}}}", []string{shop}},
		{"match: {resources: {kinds: [Namespace], selector: {matchExpressions: [{key: env, operator: NotIn, values: [dev]}]}}}", []string{shop, bare}},
		{"match: {resources: {kinds: [Namespace], selector: {matchExpressions: [{key: env, operator: In, values: [dev, prod]}, {key: team, operator: DoesNotExist}]}}}", []string{ci}},
		{"match: {any: [{resources: {kinds: [Namespace], names: [bare]}}, {resources: {kinds: [Namespace], selector: {matchLabels: {env: dev}}}}, {resources: {kinds: [Pod]}}]}", []string{ci, bare}},
		{"match: {all: [{resources: {kinds: [Namespace], selector: {matchLabels: {env: prod}}}}, {resources: {selector: {matchLabels: {env: dev}}}}]}", nil},
		{onNamespaces + "exclude: {resources: {}}", []string{shop, ci, bare}},
		{onNamespaces + "exclude: {any: [{resources: {namespaces: ['ci-*']}}, {subjects: [{kind: User, name: alice}]}]}", []string{shop, bare}},
		{onNamespaces + "exclude: {all: [{resources: {names: ['*-*']}}, {resources: {selector: {matchLabels: {env: prod}}}}]}", []string{ci, bare}},
		{onNamespaces + "exclude: {any: [{resources: {kinds: [Pod]}}, {resources: {operations: [DELETE]}}, {clusterRoles: [cluster-admin]}]}", []string{shop, ci, bare}},
	} {
		t.Run(c.filters, func(t *testing.T) {
			policy(t, c.filters+", "+makesOne).gives(strings.Join(c.want, " "))
			// Beside a rule for no namespace, the same conditions go into a when.
			policy(t, c.filters+", "+makesOne, "match: {resources: {kinds: [Namespace], name: none}}, "+makesOne).gives(strings.Join(c.want, " "))
		})
	}
}

func TestPreconditions(t *testing.T) {
	for conditions, want := range map[string]string{
		`[{key: "{{LABELS.env}}", operator: Equals, value: "pr*"}]`:                                                                                 "shop-prod/c",
		`[{key: "{{LABELS.env}}", operator: NotEquals, value: prod}]`:                                                                               "ci-dev/c",
		`{all: [{key: "{{LABELS.env || ''}}", operator: NotEquals, value: prod}]}`:                                                                  "ci-dev/c bare/c",
		`{all: [{key: "{{request.operation || 'BACKGROUND'}}", operator: AnyIn, value: [CREATE, UPDATE]}]}`:                                         "shop-prod/c ci-dev/c bare/c",
		`{any: [{key: "{{request.name}}", operator: Equals, value: bare}, {key: "{{LABELS.team}}", operator: Equals, value: Web}]}`:                 "shop-prod/c bare/c",
		`{any: [{key: "{{LABELS.team}}", operator: Equals, value: Web}, {key: "{{request.name}}", operator: Equals, value: bare}]}`:                 "shop-prod/c",
		`[{key: "{{request.name}}", operator: AnyNotIn, value: [bare, "ci-*"]}]`:                                                                    "shop-prod/c",
		`[{key: "{{request.name}}", operator: AllIn, value: '["bare"]'}]`:                                                                           "bare/c",
		`[{key: "{{split(request.name, '-')}}", operator: AllIn, value: [ci, dev, shop]}]`:                                                          "ci-dev/c",
		`[{key: "{{split(request.name, '-')}}", operator: AllNotIn, value: [shop]}]`:                                                                "ci-dev/c bare/c",
		`[{key: "te*", operator: AnyIn, value: "{{keys(LABELS)}}"}]`:                                                                                "shop-prod/c",
		`[{key: "{{request.name}}", operator: In, value: "{{limits.data.allowed}}"}]`:                                                               "ci-dev/c",
		`[{key: "{{limits.data.\"{{request.name}}\"}}", operator: Equals, value: own}]`:                                                             "shop-prod/c",
		`[{key: "{{contains(['dev', 'test'], LABELS.env)}}", operator: Equals, value: false}]`:                                                      "shop-prod/c bare/c",
		`{any: [{key: "{{LABELS.team || LABELS.nope}}", operator: NotEquals, value: x}, {key: "{{request.name}}", operator: Equals, value: bare}]}`: "shop-prod/c bare/c",
		`[{key: "{{request.object.status.phase}}", operator: NotEquals, value: Terminating}]`:                                                       "shop-prod/c ci-dev/c bare/c",
		`[{key: "{{request.object.metadata.deletionTimestamp || ''}}", operator: Equals, value: ""}]`:                                               "shop-prod/c ci-dev/c bare/c",
		`[{key: "{{contains(request.name, '-')}}", operator: Equals, value: false}]`:                                                                "bare/c",
		`[{key: "{{length(request.name)}}", operator: LessThan, value: 7}, {key: "{{length(request.name)}}", operator: Equals, value: 4}]`:          "bare/c",
		`[{key: "{{LABELS.\"example.com/size\" || 'x'}}", operator: GreaterThan, value: "9"}]`:                                                      "shop-prod/c",
	} {
		t.Run(conditions, func(t *testing.T) {
			policy(t, onNamespaces+"context: [{name: limits, configMap: {namespace: platform, name: limits}}], preconditions: "+conditions+", "+makesOne).gives(want)
		})
	}
}

// TestVariables wants the value in shop-prod, ci-dev and bare, up to the last that gets the object.
func TestVariables(t *testing.T) {
	const context = `context: [
{name: limits, configMap: {namespace: platform, name: limits}},
{name: by-env, configMap: {namespace: platform, name: "env-{{LABELS.env}}"}},
{name: zone, variable: {jmesPath: '"by-env".data.zone', default: none}},
{name: team, variable: {jmesPath: LABELS.team, default: nobody}},
{name: loud, variable: {jmesPath: to_upper(LABELS.team), default: "{{team}}!"}},
{name: sizes, variable: {value: {prod: 3, dev: 1}}},
{name: first, variable: {value: [a, "{{request.name}}"], jmesPath: "[1]"}}],`
	for text, want := range map[string]string{
		`{{request.namespace}}{{ request.object.kind }}`:                                                      `["shop-prodNamespace","ci-devNamespace","bareNamespace"]`,
		`{{LABELS."example.com/size"}}`:                                                                       `["12"]`,
		`{{LABELS.blank || LABELS.team || LABELS.env || 'x'}}`:                                                `["Web","dev","x"]`,
		`{{LABELS.team || LABELS.env}}`:                                                                       `["Web","dev"]`,
		`{{LABELS.env == 'prod' && LABELS.nope || LABELS.env && LABELS.team || 'x'}}`:                         `["Web","x","x"]`,
		`{{!(LABELS.team || LABELS.env)}}`:                                                                    `[false,false,true]`,
		`{{request.name == 'bare' || starts_with(LABELS.env, 'p')}}`:                                          `[true,false,true]`,
		`{{not_null(LABELS.blank, LABELS.env, 'x')}}`:                                                         `["","dev","x"]`,
		`{{LABELS.env == 'prod' && 'big' || 'small'}}`:                                                        `["big","small","small"]`,
		"{{LABELS.env != `null` && !(LABELS.team)}}":                                                          `[false,true,false]`,
		"{{LABELS.team || `1`}}":                                                                              `["Web",1,1]`,
		`{{LABELS.team | to_lower(@)}}`:                                                                       `["web"]`,
		`{{split(request.name, '-') | [0]}}`:                                                                  `["shop","ci","bare"]`,
		`{{split(request.name, '-')[1] || 'no'}}`:                                                             `["prod","dev","no"]`,
		`{{split(request.name, '-')[-1]}}`:                                                                    `["prod","dev","bare"]`,
		`{{split(ANNOTATIONS.groups, ',')[]}}`:                                                                `[["dev","ops"]]`,
		`is {{split(ANNOTATIONS.groups, ',')}}`:                                                               `["is [\"dev\",\"ops\"]"]`,
		`{{join('+', [request.name, 'it\'s'])}}`:                                                              `["shop-prod+it's","ci-dev+it's","bare+it's"]`,
		"{{truncate(trim_prefix(request.name, 'ci-'), `4`)}}":                                                 `["shop","dev","bare"]`,
		"{{replace(replace_all(request.name, '-', 'o'), 'o', '0', `1`)}}":                                     `["sh0poprod","ci0dev","bare"]`,
		`{{[starts_with(request.name, 'ci'), ends_with(request.name, 'e'), contains(keys(LABELS), 'team')]}}`: `[[false,false,true],[true,false,false],[false,true,false]]`,
		`{{regex_match('^\w+$', request.name) || pattern_match('c?-*', request.name)}}`:                       `[false,true,true]`,
		`{{base64_encode(LABELS.team)}} {{base64_decode('YQ==')}} {{to_string(length(LABELS.team))}}`:         `["V2Vi a 3"]`,
		`{{team}} {{loud}} {{first}} {{zone}}`:                                                                `["Web WEB shop-prod east","nobody nobody! ci-dev none","nobody nobody! bare none"]`,
		`{{sizes.{{LABELS.env}}}}`:                                                                            `[3,1]`,
		`{{ limits.data.{{ LABELS.env }} }}`:                                                                  `["50","5"]`,
		`{{ limits.data."{{request.name}}" || limits.metadata.name }}`:                                        `["own","limits","limits"]`,
		`\{{ .Team }} ${HOME} $(A) \$(B) Variable_0Variable_ ${{LABELS.team}}`:                                `["{{ .Team }} ${HOME} $(A) $(B) Variable_0Variable_ $Web"]`,
	} {
		t.Run(text, func(t *testing.T) {
			result := policy(t, fmt.Sprintf("%s%s generate: {apiVersion: example.com/v1, kind: Thing, name: c, %s, data: {spec: %q}}", onNamespaces, context, here, text))
			var values []any
			for _, o := range result.objects() {
				values = append(values, o.Content.Object["spec"])
			}
			if got, err := json.Marshal(values); err != nil || string(got) != want {
				t.Errorf("got %s (%v), want %s from:\n%s", got, err, want, result.output)
			}
		})
	}
}

func TestData(t *testing.T) {
	result := policy(t, onNamespaces+`generate: {kind: RoleBinding, name: "{{LABELS.env}}", `+here+`, data: {
metadata: {name: other, namespace: other, labels: {"{{LABELS.env}}": x}}, roleRef: {kind: Role, name: r, namespace: x}}}`,
		onNamespaces+"generate: {kind: NetworkPolicy, name: deny, synchronize: true, namespace: edge, data: {spec: {podSelector: {}, policyTypes: [Egress]}}}")
	result.renders(`
- {apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: prod, namespace: shop-prod, labels: {prod: x}}, roleRef: {kind: Role, name: r}}
- {apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {name: deny, namespace: edge}, spec: {podSelector: {}, policyTypes: [Egress], egress: []}}`)
	result.gives("shop-prod/prod edge/deny ci-dev/dev edge/deny edge/deny")
	result.notes("rule r0: roleRef.namespace is left out", "rule r0, r1: without generateExisting")
}

func TestWhatIsDeleted(t *testing.T) {
	for generate, want := range map[string]string{
		"kind: ConfigMap, data: {}":                                                                              "- mode: Initial\n      adopt: true\n      manifest:",
		"kind: ConfigMap, data: {}, synchronize: true":                                                           "- adopt: true\n      prune: true\n",
		"kind: ConfigMap, data: {}, synchronize: true, orphanDownstreamOnPolicyDelete: true":                     "prune: false",
		"kind: PersistentVolumeClaim, data: {}, synchronize: true":                                               "- adopt: true\n      manifest:",
		"kind: Secret, clone: {namespace: a, name: b}, synchronize: true":                                        "prune: true",
		"kind: Secret, clone: {namespace: a, name: b}":                                                           "- mode: Initial\n      adopt: true\n      copy:",
		"cloneList: {namespace: a, kinds: [v1/Secret]}, synchronize: true, orphanDownstreamOnPolicyDelete: true": "removalPolicy: Orphan\n  resources:\n    - adopt: true\n      prune: true",
	} {
		contains(t, policy(t, onNamespaces+"generate: {name: c, "+here+", "+generate+"}").output, want)
	}
}

func TestCloneAndForeach(t *testing.T) {
	for generate, want := range map[string]string{
		`kind: Secret, name: "{{LABELS.env}}", ` + here + `, clone: {namespace: platform, name: pull}`:                                   "shop-prod/prod ci-dev/dev",
		here + `, cloneList: {namespace: platform, kinds: [v1/ConfigMap], selector: {matchLabels: {share: all}}}`:                        "shop-prod/limits ci-dev/limits bare/limits",
		`foreach: [{list: "['a', 'b']", kind: Secret, name: "{{element}}", ` + here + `, clone: {namespace: x, name: "s-{{element}}"}}]`: "shop-prod/a shop-prod/b ci-dev/a ci-dev/b bare/a bare/b",
		`foreach: [{list: LABELS.env, kind: ConfigMap, name: "{{element}}", ` + here + `, data: {}}]`:                                    "shop-prod/prod ci-dev/dev",
		"foreach: [{list: '`[{\"id\": \"a\"}, {}]`', kind: ConfigMap, name: \"{{element.id}}\", " + here + ", data: {}}]":                "shop-prod/a ci-dev/a bare/a",
		`foreach: [{list: "split(ANNOTATIONS.groups, ',')", context: [{name: group, variable: {value: "g-{{element}}"}}],
preconditions: {all: [{key: "{{element}}", operator: NotEquals, value: dev}]}, kind: ConfigMap, name: "{{group}}", ` + here + `, data: {}}]`: "shop-prod/g-ops",
	} {
		t.Run(generate, func(t *testing.T) { policy(t, onNamespaces+"generate: {"+generate+"}").gives(want) })
	}
}

func TestAMissingConfigMapFailsOnlyTheRuleThatReadsIt(t *testing.T) {
	result := policy(t, onNamespaces+makesOne, onNamespaces+`context: [{name: env, configMap: {namespace: platform, name: "env-{{LABELS.env}}"}}],
preconditions: [{key: "{{request.name}}", operator: NotEquals, value: ci-dev}], generate: {kind: ConfigMap, name: "{{env.data.zone}}", `+here+`, data: {}}`)
	result.gives("shop-prod/c shop-prod/east ci-dev/c bare/c")
	contains(t, result.output, "name: p-r0\n", "name: p-r1\n")
	result.notes("the ConfigMap env has no name unless", "where the ConfigMap platform/env-")
}

func TestARuleThatIsNotTranslatedIsNamed(t *testing.T) {
	named := func(name string) string {
		return fmt.Sprintf("%sgenerate: {kind: ConfigMap, %s, name: %q, data: {}}", onNamespaces, here, name)
	}
	doubling := "{name: v, variable: {value: x}}" + strings.Repeat(`, {name: v, variable: {jmesPath: "v || v"}}`, 40)
	for rule, want := range map[string]string{
		onNamespaces + "validate: {deny: {}}":                                                                             "validate",
		onNamespaces + "celPreconditions: [{expression: x}], " + makesOne:                                                 "celPreconditions",
		onNamespaces + "novelty: 1, " + makesOne:                                                                          "novelty: unknown field",
		"context: [{name: x, apiCall: {urlPath: /}}], " + named("{{x}}"):                                                  "no apiCall",
		onNamespaces + "preconditions: [{operator: DurationLessThan}], " + makesOne:                                       "DurationLessThan",
		onNamespaces + "preconditions: {al: []}, " + makesOne:                                                             `unknown field "al"`,
		"match: {resources: {kinds: [Deployment]}}, " + makesOne:                                                          "Deployment",
		"match: {resources: {kinds: [Namespace], operations: [DELETE]}}, " + makesOne:                                     "DELETE",
		"match: {resources: {kinds: [Namespace], namespaceSelector: {}}}, " + makesOne:                                    "namespaceSelector",
		"match: {resources: {kinds: [Namespace]}, clusterRoles: [admin]}, " + makesOne:                                    "clusterRoles are not translated",
		onNamespaces + "generate: {kind: Widget, name: c, data: {}}":                                                      "apiVersion",
		onNamespaces + "generate: {kind: Role, name: c, " + here + ", clone: {namespace: a, name: b}}":                    "no Role",
		onNamespaces + "generate: {kind: Secret, name: c, " + here + `, clone: {namespace: a, name: "{{request.name}}"}}`: "clone.name",
		onNamespaces + "generate: {kind: Secret, name: c, namespace: b, clone: {namespace: a, name: b}}":                  "only into the namespace that triggers",
		onNamespaces + "generate: {kind: Secret, name: d, " + here + ", data: {stringData: {pin: 1234}}}":                 "stringData",
		"context: [" + doubling + "], " + named("{{v}}"):                                                                  "more than 10000 times",
		named("{{random('[a-z]')}}"):                                                                                      "the function random",
		named("{{request.userInfo.username}}"):                                                                            "not who created it",
		named("{{serviceAccountName}}"):                                                                                   "the administrator",
		named("{{to_number(LABELS.size)}}"):                                                                               "the function to_number",
		named("{{request.oldObject.kind}}"):                                                                               "oldObject",
		named("{{request.object}}"):                                                                                       "as a whole",
		named("{{elementIndex}}"):                                                                                         "elementIndex",
		named("{{keys(LABELS)[?@ == 'a']}}"):                                                                              "a filter",
		named("{{split(request.name, '-')[1:]}}"):                                                                         "a slice",
		named("{{request.}}"):                                                                                             "no JMESPath",
		named("{{}}"):                                                                                                     "no JMESPath",
		named("$(./../kind)"):                                                                                             "the reference",
	} {
		t.Run(want, func(t *testing.T) {
			result := policy(t, onNamespaces+makesOne, rule)
			contains(t, strings.Join(result.Refusals, "\n"), "stdin:6: ClusterPolicy p: rule r1 is not imported: ", want)
			result.Refusals = nil
			result.gives("shop-prod/c ci-dev/c bare/c")
		})
	}
}

func TestComponentsGetNamesOfTheirOwn(t *testing.T) {
	var text strings.Builder
	for _, name := range []string{"a.b", "a-b", strings.Repeat("x", 70), strings.Repeat("x", 71)} {
		fmt.Fprintf(&text, "---\n{apiVersion: kyverno.io/v1, kind: ClusterPolicy, metadata: {name: %s}, spec: {rules: [{name: r, %s}]}}\n", name, onNamespaces+makesOne)
	}
	result := importText(t, text.String(), importer.Options{})
	if got := len(read(t, result.output).Components); got != 4 {
		t.Errorf("%d Components in:\n%s", got, result.output)
	}
	result.notes("Component a-b also makes ConfigMap c")
}

func TestARuleWithNoDataMakesABareObject(t *testing.T) {
	policy(t, onNamespaces+"context: [{name: unused, apiCall: {urlPath: /}}], generate: {kind: ServiceAccount, name: a, "+here+"}").
		renders("[{apiVersion: v1, kind: ServiceAccount, metadata: {name: a, namespace: shop-prod}}]")
}

// A part that fails deletes nothing, and one that left the object out would.
func TestASynchronizedRuleFailsAloneWhereKyvernosDoes(t *testing.T) {
	const synchronized = "generate: {synchronize: true, kind: ConfigMap, " + here + ", name: d, data: {data: {a: %q}}}"
	for _, rule := range []string{
		fmt.Sprintf(synchronized, "{{LABELS.env}}"),
		`preconditions: [{key: "{{LABELS.env}}", operator: NotEquals, value: x}], ` + fmt.Sprintf(synchronized, "a"),
		`preconditions: [{key: "{{LABELS.env}}", operator: Equals, value: "*"}, {key: "{{request.name}}", operator: NotEquals, value: bare}], ` + fmt.Sprintf(synchronized, "a"),
	} {
		result := policy(t, onNamespaces+makesOne, onNamespaces+rule)
		result.givesOrFails("shop-prod/c shop-prod/d ci-dev/c ci-dev/d bare/c", "bare", "p-r1", "no such key: env")
		result.notes("rule r1: Kyverno fails unless 'env' in ns.labels")
	}
}

func TestOfTwoRulesForOneObjectKyvernosWins(t *testing.T) {
	const settings = "generate: {synchronize: %v, kind: ConfigMap, name: c, " + here + ", data: {data: {from: %q}}}"
	const gold = "match: {resources: {kinds: [Namespace], selector: {matchLabels: {env: prod}}}}, "
	for _, c := range []struct {
		first, second, want string
	}{
		{gold + fmt.Sprintf(settings, false, "gold"), onNamespaces + fmt.Sprintf(settings, false, "any"), "gold any any"},
		{gold + fmt.Sprintf(settings, true, "gold"), onNamespaces + fmt.Sprintf(settings, false, "any"), "gold any any"},
		{gold + fmt.Sprintf(settings, true, "gold"), onNamespaces + fmt.Sprintf(settings, true, "any"), "any any any"},
		{onNamespaces + fmt.Sprintf(settings, true, "any"), gold + fmt.Sprintf(settings, true, "gold"), "gold any any"},
		{onNamespaces + fmt.Sprintf(settings, false, "{{LABELS.env}}"), onNamespaces + fmt.Sprintf(settings, false, "any"), "prod dev any"},
	} {
		result := policy(t, c.first, c.second)
		var got []string
		for _, o := range result.objects() {
			from, _, _ := unstructured.NestedString(o.Content.Object, "data", "from")
			got = append(got, from)
		}
		if strings.Join(got, " ") != c.want {
			t.Errorf("got %q, want %q from:\n%s", got, c.want, result.output)
		}
	}
}

func TestAnExceptionIsImportedWithItsRule(t *testing.T) {
	const files = `
{apiVersion: kyverno.io/v1, kind: ClusterPolicy, metadata: {name: p}, spec: {rules: [{name: deny-all, ` + onNamespaces + makesOne + `}]}}
---
{apiVersion: kyverno.io/v2, kind: PolicyException, metadata: {name: e, namespace: x}, spec: {exceptions: [{policyName: p, ruleNames: [%s]}], %s}}`
	const ci = "match: {any: [{resources: {kinds: [Namespace], names: ['ci-*', bare]}}]}"
	for _, c := range []struct{ rules, spec, want string }{
		{"deny-all", ci, "shop-prod/c"},
		{"'deny-*'", ci + `, conditions: {all: [{key: "{{request.object.metadata.labels.env}}", operator: Equals, value: dev}]}`, "shop-prod/c bare/c"},
		{"other", ci, "shop-prod/c ci-dev/c bare/c"},
		{"deny-all", "match: {any: [{resources: {kinds: [Pod]}}]}", "shop-prod/c ci-dev/c bare/c"},
	} {
		importText(t, fmt.Sprintf(files, c.rules, c.spec), importer.Options{}).gives(c.want)
	}
	result := importText(t, fmt.Sprintf(files, "deny-all", ci+`, conditions: {all: [{key: "{{request.userInfo.username}}", operator: Equals, value: a}]}`), importer.Options{})
	if contains(t, fmt.Sprint(result.Refusals), "rule deny-all is not imported: PolicyException e"); result.output != "" {
		t.Errorf("the rule is imported without its exception:\n%s", result.output)
	}
}

func TestAPolicyOfTooManyObjectsIsRefused(t *testing.T) {
	result := policy(t, slices.Repeat([]string{onNamespaces + makesOne}, 201)...)
	contains(t, fmt.Sprint(result.Refusals), "stdin:205: ClusterPolicy p: not imported: it makes more than the limit of 200")
}
