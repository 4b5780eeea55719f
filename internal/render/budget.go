package render

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"cel.dev/cel-go/common/types"
	corev1 "k8s.io/api/core/v1"
	apiresource "k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	kjson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	"github.com/nsonboard/nsonboard/internal/budget"
	"github.com/nsonboard/nsonboard/internal/cause"
	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
)

var budgetPath = specPath.Child("budget")

// groupName is wider than a label's value, so that a group can be made of several.
var groupName = regexp.MustCompile(`^[[:graph:]]{1,253}$`)

// compiledBudget is spec.budget.
type compiledBudget struct {
	group *textNode
	hard  node
	// groupReads and hardReads hold all that each is worked out from.
	groupReads, hardReads sets.Set[string]
}

func compileBudget(spec *v1alpha1.Budget, names scope, from origins) (b *compiledBudget, errs field.ErrorList) {
	var hard any
	err := kjson.Unmarshal(spec.Hard.Raw, &hard)
	if err == nil {
		spec.Hard.Raw, err = json.Marshal(hard) // one spelling, as for a manifest
	}
	if err != nil || hard == nil {
		return nil, field.ErrorList{field.Required(budgetPath.Child("hard"), "")}
	}
	b = &compiledBudget{}
	b.groupReads = from.trace(names, func(s scope) { b.group = s.compileText(spec.Group, budgetPath.Child("group"), false, &errs) })
	b.hardReads = from.trace(names, func(s scope) { b.hard = s.compileNode(hard, budgetPath.Child("hard"), &errs) })
	if len(errs) > 0 {
		return b, errs
	}
	for _, name := range constantKeys(b.hard) {
		if err := budget.CheckName(name); err != nil {
			return b, field.ErrorList{field.Invalid(budgetPath.Child("hard"), field.OmitValueType{}, err.Error())}
		}
	}
	// What reads nothing can be checked now.
	if _, err := b.groupOf(&evaluation{}); len(b.groupReads) == 0 && err != nil {
		errs = append(errs, field.Invalid(budgetPath.Child("group"), field.OmitValueType{}, errors.Unwrap(err).Error()))
	}
	if _, err := b.hardOf(&evaluation{}); len(b.hardReads) == 0 && err != nil {
		errs = append(errs, field.Invalid(budgetPath.Child("hard"), field.OmitValueType{}, errors.Unwrap(err).Error()))
	}
	return b, errs
}

func constantKeys(at node) (keys []string) {
	entries, _ := at.(mapNode)
	for _, entry := range entries {
		if !slices.ContainsFunc(entry.key.pieces, func(p piece) bool { return p.expression != nil }) {
			keys = append(keys, entry.key.literal())
		}
	}
	return keys
}

// quotas returns the resources that may give the quota which counts in a budget.
func (r *Revision) quotas() []*resource {
	return slices.DeleteFunc(slices.Clone(r.resources), func(res *resource) bool {
		spec, _ := res.body.at("spec").(mapNode)
		selector, _ := spec.at("scopeSelector").(mapNode)
		scopes, _ := spec.at("scopes").(listNode)
		terms, _ := selector.at("matchExpressions").(listNode)
		return res.kind.GroupKind() != budget.QuotaKind || len(scopes)+len(terms) > 0 || (res.namespace != "" && res.namespace != "${ns.name}")
	})
}

// warnOfZeros tells of the resources that the budget has and a quota plainly lacks.
func (r *Revision) warnOfZeros() (warnings []Warning) {
	for _, res := range r.quotas() {
		spec, _ := res.body.at("spec").(mapNode)
		hard, written := spec.at("hard").(mapNode)
		given := constantKeys(hard)
		for _, name := range constantKeys(r.budget.hard) {
			if written && len(given) == len(hard) && !slices.Contains(given, name) && !slices.Contains(given, string(budget.Synonym(corev1.ResourceName(name)))) {
				warnings = append(warnings, Warning{res.path.Child("manifest", "spec", "hard"), "it leaves out " + name + ", which spec.budget has, so each namespace gets zero of that"})
			}
		}
	}
	return warnings
}

// checkQuotas refuses the resources that would let a namespace past its budget.
func (r *Revision) checkQuotas() (errs field.ErrorList) {
	for _, res := range r.quotas() {
		if cmp.Or(res.spec.Mode, v1alpha1.ModeEnforce) != v1alpha1.ModeEnforce {
			errs = append(errs, field.Forbidden(res.path.Child("mode"), "a quota that counts in spec.budget is enforced"))
		}
		if !ptr.Deref(res.spec.Prune, true) {
			errs = append(errs, field.Forbidden(res.path.Child("prune"), "a quota that counts in spec.budget cannot be kept, since its share would go along"))
		}
	}
	if len(r.quotas()) == 0 {
		errs = append(errs, field.Required(specPath.Child("resources"), "spec.budget takes a ResourceQuota in the namespace, with no scopes or scopeSelector"))
	}
	return errs
}

func (b *compiledBudget) groupOf(run *evaluation) (string, error) {
	group, err := b.group.text(run)
	if err == nil && !groupName.MatchString(group) {
		err = &FieldError{b.group.path, fmt.Errorf("%q is no group's name, which has 1 to 253 ASCII characters and no space", cause.Brief(group))}
	}
	return group, err
}

func (b *compiledBudget) hardOf(run *evaluation) (budget.Amounts, error) {
	value, err := b.hard.render(run)
	if err != nil {
		return nil, err
	}
	hard, err := readAmounts(value)
	if err == nil && len(hard) == 0 {
		err = errors.New("it names no resource")
	}
	for _, name := range hard.Names() {
		err = cmp.Or(err, budget.CheckName(string(name)))
	}
	if err != nil {
		return nil, &FieldError{budgetPath.Child("hard"), err}
	}
	return hard, nil
}

// readAmounts reads what a quota's spec.hard holds, as the API server would store it.
func readAmounts(value any) (budget.Amounts, error) {
	given, ok := value.(map[string]any)
	if !ok && value != nil {
		return nil, errors.New("it must map resources to quantities, as in {requests.cpu: 10}")
	}
	amounts := budget.Amounts{}
	for _, name := range slices.Sorted(maps.Keys(given)) {
		if problems := validation.IsQualifiedName(name); len(problems) > 0 {
			return nil, fmt.Errorf("%q is no resource's name: %s", cause.Brief(name), problems[0])
		}
		text := strings.TrimSpace(fmt.Sprint(given[name]))
		amount, ok := toQuantity(types.String(text)).(quantity)
		if !ok || amount.Sign() < 0 {
			return nil, fmt.Errorf("%s: %q is not a quantity of zero or more, such as 500m or 2Gi", name, cause.Brief(text))
		}
		amount.RoundUp(apiresource.Milli)
		amounts[corev1.ResourceName(name)] = *amount.Quantity
	}
	return amounts, nil
}

// Budget returns the group and the budget that an Input gives.
func (r *Revision) Budget(in Input) (group string, hard budget.Amounts, err error) {
	part, err := r.begin(in)
	if err == nil {
		group, hard, err = r.budget.render(part)
	}
	return group, hard, classified(err)
}

func (b *compiledBudget) render(part *rendering) (group string, hard budget.Amounts, err error) {
	part.bytes = 0
	if group, err = b.groupOf(&part.evaluation); err == nil {
		hard, err = b.hardOf(&part.evaluation)
	}
	return group, hard, err
}

// bind makes the one quota that limits the whole namespace count in the budget. It gets zero of a resource that it leaves out.
func (b *compiledBudget) bind(part *rendering) error {
	var quotas []*Object
	for i, o := range part.objects {
		if o.Ref.Kind == budget.QuotaKind && o.Ref.Namespace == part.Namespace.Name && cmp.Or(o.Spec.Mode, v1alpha1.ModeEnforce) == v1alpha1.ModeEnforce && !isScoped(o) {
			quotas = append(quotas, &part.objects[i])
		}
	}
	if len(quotas) != 1 {
		return &FieldError{budgetPath, fmt.Errorf("it takes exactly one ResourceQuota with no scopes or scopeSelector, and the part has %d", len(quotas))}
	}
	o := quotas[0]
	group, limit, err := b.render(part)
	if err != nil {
		return err
	}
	given, _, err := unstructured.NestedFieldNoCopy(o.Content.Object, "spec", "hard")
	var hard budget.Amounts
	if err == nil {
		hard, err = readAmounts(given)
	}
	if err == nil {
		o.Ask = &budget.Ask{Group: group, Budget: limit, Name: o.Ref.Name, Hard: hard.With(hard.Only(limit.Names()))}
		err = budget.Put(o.Content, group, limit.Names(), o.Ask.Hard)
	}
	if err != nil {
		return &FieldError{o.Path().Child("manifest", "spec", "hard"), err}
	}
	o.Spec = new(*o.Spec)
	o.Spec.Protect = true
	return nil
}

func isScoped(o Object) bool {
	scopes, _, _ := unstructured.NestedFieldNoCopy(o.Content.Object, "spec", "scopes")
	terms, _, _ := unstructured.NestedFieldNoCopy(o.Content.Object, "spec", "scopeSelector", "matchExpressions")
	return slices.ContainsFunc([]any{scopes, terms}, func(value any) bool {
		list, _ := value.([]any)
		return len(list) > 0
	})
}

// AskIn returns what some rendered objects ask of a budget, or nil.
func AskIn(objects []Object) *budget.Ask {
	if at := slices.IndexFunc(objects, func(o Object) bool { return o.Ask != nil }); at >= 0 {
		return objects[at].Ask
	}
	return nil
}

// Given returns the quota as a Verdict lets the namespace have it.
func (o Object) Given(v budget.Verdict) (Object, error) {
	if v.Hard == nil {
		return o, nil
	}
	o.Content = o.Content.DeepCopy()
	return o, budget.Put(o.Content, v.Group, o.Ask.Budget.Names(), v.Hard)
}
