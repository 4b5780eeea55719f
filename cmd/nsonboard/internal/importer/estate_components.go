package importer

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/nsonboard/nsonboard/cmd/nsonboard/internal/importer/expr"
	"github.com/nsonboard/nsonboard/cmd/nsonboard/internal/manifests"
	"github.com/nsonboard/nsonboard/cmd/nsonboard/internal/screen"
	"github.com/nsonboard/nsonboard/internal/render"
	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
)

// maxSpecBytes leaves room under the 256 KiB of the annotation in which kubectl apply keeps a Component.
const maxSpecBytes = 200 << 10

// span is the tenants from one index up to another.
type span struct{ from, to int }

func (f *family) topic() string {
	switch kind := f.kind(); {
	case render.IsLimit(kind):
		return "limits"
	case render.IsRBAC(kind), kind.String() == "ServiceAccount":
		return "access"
	case render.IsGuardrail(kind):
		return "network"
	default:
		return "objects"
	}
}

// pack gives each topic a Component, or more if it is too large for one. It returns how many objects they take over.
func (e *estate) pack(families []*family) (taken int) {
	slices.SortStableFunc(families, func(a, b *family) int { return rank(firstKinds, a.kind().Kind) - rank(firstKinds, b.kind().Kind) })
	all := span{0, len(e.tenants)}
	for _, ofTopic := range groupBy(families, (*family).topic) {
		var open []*family
		for _, f := range ofTopic {
			spans, err := e.split(f, all)
			if err != nil {
				for _, m := range f.members {
					e.leave(m.declared, err)
				}
				continue
			}
			switch taken += len(f.members); {
			case len(spans) > 1:
				for _, part := range spans {
					e.addComponent([]*family{f}, part)
				}
			case len(open) == 0 || fits(e.spec(append(open, f), all)) == nil:
				open = append(open, f)
			default:
				e.addComponent(open, all)
				open = []*family{f}
			}
		}
		if len(open) > 0 {
			e.addComponent(open, all)
		}
	}
	return taken
}

func fits(spec v1alpha1.ComponentSpec) error {
	if len(expr.JSON(spec)) > maxSpecBytes {
		return fmt.Errorf("its Component would be larger than the %d KiB that kubectl applies; import it from one namespace, with --from-namespace", maxSpecBytes>>10)
	}
	return check(spec)
}

// split halves the namespaces until a family's tables fit.
func (e *estate) split(f *family, s span) ([]span, error) {
	err := fits(e.spec([]*family{f}, s))
	if err == nil || s.to-s.from == 1 {
		return []span{s}, err
	}
	first, err := e.split(f, span{s.from, (s.from + s.to) / 2})
	if err != nil {
		return nil, err
	}
	second, err := e.split(f, span{(s.from + s.to) / 2, s.to})
	return append(first, second...), err
}

func (e *estate) addComponent(families []*family, s span) {
	d := &draft{spec: e.spec(families, s), comments: []string{
		"From " + screen.Count(len(e.tenants), "namespace") + ". Each keeps what it has, and any other that is selected counts as new.",
	}}
	d.name = e.freeName(free(e.name+"-"+families[0].topic(), e.isTaken))
	for _, f := range families {
		notes := []string{f.summary()}
		if source := f.members[0].resource.Copy; source != nil {
			notes = append(notes, "its source is the one in "+source.Namespace+". Move that to a namespace that no tenant can edit, before you apply this")
		}
		for _, m := range f.members {
			notes = append(notes, m.notes...)
		}
		for _, alike := range groupBy(notes, func(text string) string { return text }) {
			e.note(d, manifests.Origin{}, "", f.title(), alike[0])
		}
	}
	for _, p := range d.spec.Parameters {
		if p.Restricted {
			e.note(d, manifests.Origin{}, "", "parameter "+p.Name,
				"it decides what a namespace may do, so setting "+p.Label+p.Annotation+" takes the right to use parameters/"+p.Name+". Check the values that are there")
		}
	}
	e.drafts = append(e.drafts, d)
}

func (f *family) title() string {
	var names []string
	for _, group := range groupBy(f.members, (*member).name) {
		names = append(names, group[0].name())
	}
	return f.kind().Kind + " " + screen.Names(names, false)
}

func (f *family) summary() string {
	var usual []string
	for _, v := range f.usual {
		usual = append(usual, f.describe(v))
	}
	text := "in " + screen.Count(len(f.has), "namespace") + ". A new one "
	if f.param != "" {
		text += "goes by the parameter " + f.param + ", or else "
	}
	if text += "gets " + cmp.Or(strings.Join(usual, " and "), "none"); len(f.needs) > 0 {
		text += ". Without " + strings.Join(f.needs, " or ") + " it gets none"
	}
	return text
}

func (f *family) describe(v *variant) string {
	var subjects []string
	for _, subject := range subjectsOf(v.manifest) {
		fields, _ := subject.(map[string]any)
		subjects = append(subjects, fmt.Sprint(fields["kind"], " ", fields["name"]))
	}
	switch {
	case render.IsBinding(f.kind()):
		return "the role " + roleOf(v.manifest) + " for " + strings.Join(subjects, ", ")
	case len(f.variants) == 1:
		return "it"
	case len(f.usual) == 1 && len(f.variants[1].members) == len(v.members):
		return "the one that " + v.members[0].tenant.name + " has, though another is as common"
	default:
		return "the one that " + v.members[0].tenant.name + " has"
	}
}

func (e *estate) spec(families []*family, s span) v1alpha1.ComponentSpec {
	spec := v1alpha1.ComponentSpec{NamespaceSelector: e.selector}
	var bounds []string
	if s.from > 0 {
		bounds = append(bounds, "ns.name >= '"+e.tenants[s.from].name+"'")
	}
	if s.to < len(e.tenants) {
		bounds = append(bounds, "ns.name < '"+e.tenants[s.to].name+"'")
	}
	spec.Match = strings.Join(bounds, " && ")
	params, prefixes := sets.New[string](), sets.New[string]()
	for _, f := range families {
		prefix := identifier(f.words(), prefixes.Has)
		prefixes.Insert(prefix)
		params.Insert(e.paramsOf(f, true)...)
		w := &familyWriter{f, outlineOf(f.variants), e.expressions, &spec, prefix, map[*variant]bool{}}
		w.write(e.tenants[s.from:s.to])
	}
	for _, name := range sets.List(params) {
		spec.Parameters = append(spec.Parameters, *e.params[name])
	}
	return spec
}

// words names the family's variables.
func (f *family) words() string {
	first, kind := f.members[0], f.kind()
	switch all := func(key func(*member) string) bool { return len(groupBy(f.members, key)) == 1 }; {
	case render.IsLimit(kind):
		return strings.TrimPrefix(kind.Kind, "Resource")
	case render.IsBinding(kind) && all(func(m *member) string { return roleOf(m.manifest) }):
		return roleOf(first.manifest) + " binding"
	case all((*member).name) && !strings.Contains(first.name(), "${"):
		return first.name()
	default:
		return "other " + kind.Kind
	}
}
