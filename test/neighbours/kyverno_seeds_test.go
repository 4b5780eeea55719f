//go:build neighbours

package neighbours

import (
	"fmt"
	"math/rand/v2"
	"strings"
)

// seeds makes up policies and namespaces. Each policy's objects have names that start with its own and a dash.
type seeds struct{ *rand.Rand }

func (g seeds) pick(from ...string) string { return from[g.IntN(len(from))] }

// some returns up to three of what a function gives, with commas.
func (g seeds) some(one func() string) string {
	all := []string{one()}
	for len(all) < 3 && g.IntN(2) == 0 {
		all = append(all, one())
	}
	return strings.Join(all, ", ")
}

func (g seeds) namespace(name string) string {
	return fmt.Sprintf("{apiVersion: v1, kind: Namespace, metadata: {name: %s, labels: {%s%s%s%snsonboard.dev/enabled: 'true'}, annotations: {%s%sseeded: x}}}", name,
		g.pick("env: dev, ", "env: prod, ", "env: test, ", "env: '', ", ""), g.pick("team: web, ", "team: db-core, ", ""),
		g.pick("tier: gold, ", "tier: silver, ", ""), g.pick("size: '2', ", "size: '10', ", ""),
		g.pick("groups: 'a,b', ", "groups: c, ", ""), g.pick("owner: Ann Lee, ", ""))
}

func (g seeds) selector() string {
	return g.pick("{matchLabels: {tier: gold}}", "{matchLabels: {env: dev}}", "{matchExpressions: [{key: env, operator: NotIn, values: [prod]}]}",
		"{matchExpressions: [{key: team, operator: Exists}]}", "{matchExpressions: [{key: tier, operator: In, values: [gold, silver]}, {key: size, operator: DoesNotExist}]}")
}

func (g seeds) filter() string {
	return "{resources: {kinds: [Namespace], " + g.pick("selector: "+g.selector(), "selector: "+g.selector(), "names: ['shop-*', ci]", "namespaces: ['*-1', 'bl?g*']",
		"selector: {matchLabels: {env: '?*'}}", "selector: {matchLabels: {'t*': 'g*'}}", "annotations: {groups: '*b'}") + "}}"
}

func (g seeds) text() string {
	return g.pick("L.env", "L.team", "L.size", "request.name", "L.env || 'none'", "L.tier || L.team || ''", "L.tier || L.team", "A.owner || 'nobody'",
		"to_upper(L.team)", "split(request.name, '-')[1]", "split(L.team, '-') | [0]", "not_null(L.env, L.team, 'x')", "L.env == 'prod' && 'big' || 'small'",
		"team", "zone", "settings.data.{{L.env}}", "settings.data.dev", "truncate(L.team || 'abcdef', `4`)", "join('.', [request.name, L.env])",
		"replace_all(request.name, '-', '.')", "to_string(L.size)", "trim_prefix(request.name, 'shop-')", "base64_encode(request.name)")
}

func (g seeds) test() string {
	return g.pick("contains(['dev', 'test'], L.env)", "contains(request.name, L.env)", "starts_with(L.team, 'db')", "L.env != 'prod'", "!L.tier", "L.team == `null`",
		"contains(keys(L), 'size')", "regex_match('^d', L.env)", "L.tier == 'gold' || ends_with(L.team, 'e')", "starts_with(L.env, 'd') || L.tier == 'gold'",
		"L.tier == 'gold' && length(L.team) > `3`", "pattern_match('*', L.team)", "contains(split(A.groups, ','), L.team)")
}

func (g seeds) condition() string {
	operator := g.pick("Equals", "NotEquals")
	within := g.pick("AnyIn", "AllIn", "AnyNotIn", "AllNotIn")
	return "{" + g.pick(
		fmt.Sprintf(`key: "{{%s}}", operator: %s, value: %s`, g.text(), operator, g.pick("dev", "web", "''", "'d*'", "gold", "true", "'w?b'")),
		fmt.Sprintf(`key: "{{%s}}", operator: %s, value: %s`, g.test(), operator, g.pick("true", "false")),
		fmt.Sprintf(`key: "{{%s}}", operator: %s, value: %s`, g.test(), operator, g.pick("true", "false", "'true'")),
		fmt.Sprintf(`key: "{{%s}}", operator: %s, value: %s`, g.text(), within, g.pick("[dev, web, gold]", "['*e*']", "prod", `'["dev","1"]'`, "[2, 10]")),
		fmt.Sprintf(`key: "{{%s}}", operator: %s, value: %s`, g.pick("keys(L)", "split(request.name, '-')"), within, g.pick("[team, shop]", "['*i*']")),
		fmt.Sprintf(`key: "{{length(%s)}}", operator: %s, value: 4`, g.pick("request.name", "L.env"), g.pick("GreaterThan", "LessThanOrEquals", operator)),
		g.pick(`key: "{{request.object.status.phase}}", operator: NotEquals, value: Terminating`, `key: "{{request.object.metadata.deletionTimestamp || ''}}", operator: Equals, value: ''`),
	) + "}"
}

func (g seeds) conditions() string {
	return g.pick("{all: ["+g.some(g.condition)+"]}", "{all: ["+g.condition()+"]}", "{any: ["+g.some(g.condition)+"]}", "{any: ["+g.some(g.condition)+"], all: ["+g.condition()+"]}")
}

const ruleContext = `context: [{name: settings, configMap: {namespace: platform, name: settings}}, ` +
	`{name: team, variable: {jmesPath: to_lower(L.team), default: none}}, {name: zone, variable: {jmesPath: L.tier}}]`

func (g seeds) rule(policy, name string, synchronize bool) string {
	const here = "apiVersion: v1, namespace: '{{request.object.metadata.name}}', "
	data := fmt.Sprintf(`kind: ConfigMap, data: {data: {rule: %s, a: "%s{{%s}}"}}`, name, g.pick("", "is "), g.pick("request.name", g.text()))
	plain := here + "name: " + policy + "-a, " + data
	generate := g.pick(plain, plain, plain, plain, here+`name: "`+policy+`-{{L.team}}", `+data, here+"kind: ServiceAccount, name: "+policy+"-bare",
		here+"kind: Secret, name: "+policy+"-pull, clone: {namespace: platform, name: pull}",
		`foreach: [{list: "split(A.groups, ',')", preconditions: {all: [{key: '{{element}}', operator: NotEquals, value: b}]}, `+here+"name: '"+policy+"-each-{{element}}', "+data+"}]")
	return fmt.Sprintf("{name: %s, %s, match: %s, %s%sgenerate: {synchronize: %v, orphanDownstreamOnPolicyDelete: %v, %s}}", name, ruleContext,
		g.pick("{any: [{resources: {kinds: [Namespace]}}]}", "{any: [{resources: {kinds: [Namespace]}}]}", "{any: ["+g.some(g.filter)+"]}", "{all: ["+g.filter()+", "+g.filter()+"]}"),
		g.pick("", "", "", "exclude: {any: [{resources: {"+g.pick("name: web", "annotations: {owner: 'Ann*'}")+"}}]}, "), g.pick("", "preconditions: "+g.conditions()+", ", "preconditions: "+g.conditions()+", "),
		synchronize, g.IntN(4) == 0, generate)
}

// clusterPolicy also says whether Kyverno's result after an edit is left to chance. When a synchronized rule stops matching,
// it deletes the objects of the policy's other rules too, while those make them again.
func (g seeds) clusterPolicy(name string) (manifests string, races bool) {
	first, second := g.IntN(2) == 0, g.IntN(3) == 0
	rules := g.rule(name, "first", first)
	if g.IntN(3) == 0 {
		rules, races = rules+", "+g.rule(name, "second", second), first || second
	}
	manifests = fmt.Sprintf("{apiVersion: kyverno.io/v1, kind: ClusterPolicy, metadata: {name: %s}, spec: {rules: [%s]}}", name, rules)
	if g.IntN(5) == 0 {
		manifests += fmt.Sprintf("\n---\n{apiVersion: kyverno.io/v2, kind: PolicyException, metadata: {name: %s, namespace: platform}, spec: {"+
			"exceptions: [{policyName: %[1]s, ruleNames: [%s]}], match: {any: [%s]}%s}}", name, g.pick("first", "'*'"), g.some(g.filter),
			g.pick("", `, conditions: {all: [{key: "{{L.env}}", operator: NotEquals, value: dev}]}`))
	}
	return strings.NewReplacer("L.", "request.object.metadata.labels.", "(L)", "(request.object.metadata.labels)", "A.", "request.object.metadata.annotations.").Replace(manifests), races
}

func (g seeds) celText() string {
	return g.pick("variables.name", "string(L['env'])", "string(L.team)", "object.metadata.?labels[?'tier'].orValue('none')", "object.metadata.?annotations['owner'].orValue('x')",
		"has(L.env) ? string(L.env) : 'unset'", "string(variables.sizes[L.tier])", "'of-' + string(variables.name).upperAscii()", "string(variables.name.split('-')[1])",
		"string(int(L.size) * 2)", "string(variables.settings.data.dev)", "L.filter(ns, ns.startsWith('te')).map(k, string(L[k])).join(',')")
}

func (g seeds) celTest() string {
	one := func() string {
		return g.pick("L['env'] == 'dev'", "L.tier != 'gold'", "has(L.team)", "'size' in L", "object.metadata.?labels[?'env'].orValue('') in ['dev', 'test']",
			"object.metadata.name.startsWith('shop-')", "!has(object.metadata.deletionTimestamp)", "has(object.metadata.annotations) && 'groups' in object.metadata.annotations",
			"L.exists(k, k.endsWith('ier'))", "!has(L.env) || L.env != 'prod'")
	}
	return g.pick(one(), one(), "("+one()+") && ("+one()+")", "("+one()+") || ("+one()+")", "!("+one()+")")
}

func (g seeds) generateEntry(policy string) string {
	object := func(name string) string {
		return fmt.Sprintf("{'apiVersion': dyn('v1'), 'kind': dyn('ConfigMap'), 'metadata': dyn({'name': '%s-' + %s}), 'data': dyn({'a': dyn(%s), 'b': dyn('${x}')})}", policy, name, g.celText())
	}
	apply := func(objects string) string { return "generator.apply(variables.name, " + objects + ")" }
	name := g.pick("'a'", "'b'", "'c'")
	return g.pick(
		fmt.Sprintf("{expression: %q}", g.pick(apply("["+object(name)+"]"), apply("["+object(name)+", "+object("'d'")+"]"),
			apply("["+object(name)+"]")+" && "+apply("["+object("string(L.team)")+"]"), "("+g.celTest()+") ? "+apply("["+object(name)+"]")+" : true")),
		fmt.Sprintf("{expression: %q}", g.pick("object.metadata.annotations.groups.split(',').all(ns, "+apply("["+object("'each-' + ns")+"]")+")",
			"['x', 'y'].all(n, "+apply("["+object("n")+"]")+")", apply("[resource.get('v1', 'secrets', 'platform', '"+policy+"-source')]"),
			apply("[resource.list('v1', 'secrets', 'platform', {'for': '"+policy+"'})]"))),
		fmt.Sprintf("{template: {interpolate: cel, value: %q}}", fmt.Sprintf("apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: %s-%s\n  namespace: (( variables.name ))\n"+
			"data:\n  on: yes\n  a: >-\n    \\((x)) (( %s ))", policy, strings.Trim(name, "'"), g.celText())))
}

func (g seeds) generatingPolicy(name string) string {
	condition := func() string { return fmt.Sprintf("{name: c%d, expression: %q}", g.Int32(), g.celTest()) }
	const rule = "apiGroups: [''], apiVersions: [v1], resources: [namespaces], operations: [CREATE, UPDATE]"
	manifests := fmt.Sprintf(`{apiVersion: v1, kind: Secret, metadata: {name: %s-source, namespace: platform, labels: {for: %[1]s}}, stringData: {a: %[1]s}}
---
{apiVersion: policies.kyverno.io/v1, kind: GeneratingPolicy, metadata: {name: %[1]s}, spec: {evaluation: {synchronize: {enabled: %v}},
  matchConstraints: {resourceRules: [{%s}]%s}, matchConditions: [%s], generate: [%s], variables: [{name: name, expression: object.metadata.name},
  {name: sizes, expression: "{'gold': 4, 'silver': 2}"}, {name: settings, expression: "resource.get('v1', 'configmaps', 'platform', 'settings')"}]}}`,
		name, g.IntN(3) > 0, rule, g.pick("", "", ", namespaceSelector: "+g.selector(), ", objectSelector: "+g.selector(), ", excludeResourceRules: [{resourceNames: [ci], "+rule+"}]"),
		g.pick("", condition(), g.some(condition)), g.some(func() string { return g.generateEntry(name) }))
	if g.IntN(5) == 0 {
		manifests += fmt.Sprintf("\n---\n{apiVersion: policies.kyverno.io/v1, kind: PolicyException, metadata: {name: %s, namespace: platform}, "+
			"spec: {policyRefs: [{kind: GeneratingPolicy, name: %[1]s}], matchConditions: [%s]}}", name, condition())
	}
	return strings.NewReplacer("L.", "object.metadata.labels.", "L[", "object.metadata.labels[", "in L", "in object.metadata.labels").Replace(manifests)
}
