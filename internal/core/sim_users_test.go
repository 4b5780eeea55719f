package core_test

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/nsonboard/nsonboard/internal/nsmeta"
	"github.com/nsonboard/nsonboard/internal/ownership"
	"github.com/nsonboard/nsonboard/internal/render"
	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
)

var (
	componentNames = []string{"a", "b", "c"}
	namespaceNames = []string{"n1", "n2", "n3", "n4"}
	specFields     = []string{
		"resources", "namespaceSelector", "dependsOn", "rollout", "suspend", "holdPods", "hooks", "parameters", "removalPolicy", "rights", "external",
		"match", "lookups", "variables", "common", "common",
	}
)

// everydayLife is tenants and a platform team doing anything at any time.
func (w *world) everydayLife() {
	components := componentNames[:2+w.random.IntN(2)]
	// Most seeds edit only a few fields, and so try far more of the ways in which those meet.
	w.fields = pick(w, specFields, []string{pick(w, "resources", "dependsOn"), pick(w, "namespaceSelector", "match", "rollout"), pick(w, specFields...)},
		[]string{"common", "common", pick(w, specFields...), pick(w, specFields...)}, []string{"dependsOn", "rollout", pick(w, specFields...)},
		[]string{"lookups", "variables", pick(w, specFields...)})
	for _, name := range components {
		w.editComponent(name, func(spec *v1alpha1.ComponentSpec) {
			for range 4 {
				w.editField(name, components, spec)
			}
		})
	}
	w.createNamespace("n1")
	w.createNamespace("n2")
	w.pass(2 * time.Second)
	w.faulty = true
	for range 24 {
		switch name := pick(w, components...); w.random.IntN(24) {
		case 0:
			w.crash()
		case 1:
			w.deleteComponent(name)
		case 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12:
			w.editComponent(name, func(spec *v1alpha1.ComponentSpec) { w.editField(name, components, spec) })
		default:
			w.tenantActs(pick(w, namespaceNames...), name)
		}
		w.pass(w.upTo(pick(w, 50*time.Millisecond, 2*time.Second)))
	}
}

// massOptOut has most of a crowd lose its label, in two goes with a crash between.
func (w *world) massOptOut() {
	names := w.crowd(20, func(spec *v1alpha1.ComponentSpec) { spec.External = pick(w, false, false, true) })
	for half := range slices.Chunk(names[:16], 8) {
		for _, name := range half {
			w.editNamespace(name, func(ns *corev1.Namespace) { delete(ns.Labels, optIn) })
		}
		w.pass(w.upTo(time.Second))
		w.crash()
		w.pass(w.upTo(5 * time.Second))
	}
}

// badEdit is one that fails everywhere, and must get no further than its first wave.
func (w *world) badEdit() {
	w.crowd(6, func(spec *v1alpha1.ComponentSpec) {
		spec.Rollout = &v1alpha1.Rollout{Waves: []v1alpha1.Wave{{Size: new(intstr.FromInt32(1))}}}
	})
	w.faulty, w.canaries = false, sets.New[string]()
	w.editComponent("a", func(spec *v1alpha1.ComponentSpec) { spec.Resources[0].ReadyWhen = fails })
	for range 3 {
		w.pass(w.upTo(pick(w, 100*time.Millisecond, 4*time.Second)))
		w.crash()
	}
}

// handOver is a rename or a split in one commit, whose edits arrive in any order. Nothing may be deleted, or in conflict.
func (w *world) handOver() {
	common := []v1alpha1.Resource{{ReadyWhen: settings, When: "old"}, {ReadyWhen: admin, When: "old"}}
	waves := func() *v1alpha1.Rollout {
		return pick(w, nil, &v1alpha1.Rollout{Waves: []v1alpha1.Wave{{Size: new(intstr.FromInt32(1))}}, MaxFailures: 12})
	}
	w.crowd(12, func(spec *v1alpha1.ComponentSpec) {
		spec.Resources, spec.Rollout = append(spec.Resources, common...), waves()
	})
	w.moving = true
	edits := []func(){
		pick(w, func() { w.deleteComponent("a") }, func() {
			w.editComponent("a", func(spec *v1alpha1.ComponentSpec) { spec.Resources = spec.Resources[:1] })
		}),
		func() {
			w.editComponent("b", func(spec *v1alpha1.ComponentSpec) {
				spec.Resources, spec.Rollout = append(spec.Resources, common...), waves()
				spec.Resources[1].When = pick(w, "old", "new")
			})
		},
	}
	for _, i := range w.random.Perm(2) {
		edits[i]()
		w.pass(w.upTo(2 * time.Second))
	}
	if w.pass(w.upTo(5 * time.Second)); pick(w, true, false) {
		w.crash()
	}
}

// mistypedLookup costs every namespace of a crowd one of its objects at once.
func (w *world) mistypedLookup() {
	names := w.crowd(12, func(spec *v1alpha1.ComponentSpec) {
		spec.Resources, spec.Lookups = append(spec.Resources, v1alpha1.Resource{ReadyWhen: teamAdmin, When: "old"}), []v1alpha1.Lookup{{Name: "team"}}
	})
	w.mistyped = true
	for _, name := range names {
		w.editTeam(name, editMembers)
	}
	for range w.random.IntN(3) {
		w.pass(w.upTo(8 * time.Second))
		w.crash()
	}
	w.pass(10 * time.Second)
}

// chase has two Components drive each other round: each sets a label that the other's selector reads.
func (w *world) chase() {
	w.fields = []string{"holdPods", "parameters", "hooks"}
	for i, operator := range []metav1.LabelSelectorOperator{"DoesNotExist", "Exists"} {
		w.editComponent(componentNames[i], func(spec *v1alpha1.ComponentSpec) {
			spec.Resources[0].ReadyWhen = labelling
			spec.NamespaceSelector = &metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{{Key: componentNames[1-i], Operator: operator}}}
			w.editField(componentNames[i], componentNames, spec)
		})
	}
	w.faulty = true
	w.createNamespace("n1")
	w.pass(w.upTo(5 * time.Second))
}

func (w *world) crowd(size int, edit func(*v1alpha1.ComponentSpec)) (names []string) {
	w.editComponent("a", edit)
	for i := range size {
		names = append(names, fmt.Sprint("n", 10+i))
		w.createNamespace(names[i])
	}
	w.pass(10 * time.Second)
	w.faulty = true
	return names
}

func (w *world) editField(name string, components []string, spec *v1alpha1.ComponentSpec) {
	other := pick(w, slices.DeleteFunc(slices.Clone(components), func(c string) bool { return c == name })...)
	selector := func(key string, operator metav1.LabelSelectorOperator) *metav1.LabelSelector {
		return &metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{{Key: key, Operator: operator}}}
	}
	switch pick(w, w.fields...) {
	case "resources":
		spec.Resources[0].ReadyWhen = pick(w, "one", "two", fails, nothing, initial, labelling, labelling, labelling)
	case "common":
		added, had := v1alpha1.Resource{ReadyWhen: pick(w, settings, admin, teamAdmin), When: pick(w, "old", "old", "new"), Adopt: pick(w, true, false)}, len(spec.Resources)
		added.Protect, added.Prune = w.random.IntN(6) == 0, pick(w, nil, nil, nil, nil, new(false))
		if spec.Resources = slices.DeleteFunc(spec.Resources, func(r v1alpha1.Resource) bool { return r.ReadyWhen == added.ReadyWhen }); len(spec.Resources) == had || w.fault(4) {
			spec.Resources = append(spec.Resources, added)
		}
	case "namespaceSelector":
		spec.NamespaceSelector = pick(w, nil, selector("tier", "Exists"), selector(other, "Exists"), selector(other, "DoesNotExist"))
	case "match":
		spec.Match = pick(w, "", goldTier, failsWithoutTier)
	case "lookups":
		spec.Lookups = pick(w, nil, []v1alpha1.Lookup{{Name: "team"}})
	case "variables":
		spec.Variables = pick(w, nil, []v1alpha1.Variable{{Name: "small"}}, []v1alpha1.Variable{{Name: "large"}})
	case "dependsOn":
		if spec.DependsOn != nil || w.dependsOn(other, name) { // admission refuses a cycle
			spec.DependsOn = nil
		} else {
			spec.DependsOn = []string{other}
		}
	case "rollout":
		spec.Rollout = &v1alpha1.Rollout{
			Waves: []v1alpha1.Wave{pick(w, v1alpha1.Wave{Size: new(intstr.FromInt32(1))}, v1alpha1.Wave{Selector: selector("tier", "Exists")})},
			Pause: pick(w, nil, &metav1.Duration{Duration: time.Second}, &metav1.Duration{Duration: time.Hour}, &metav1.Duration{Duration: time.Hour}), MaxFailures: pick[int32](w, 0, 1),
		}
	case "suspend":
		spec.Suspend = !spec.Suspend && w.faulty
	case "holdPods":
		spec.HoldPods = !spec.HoldPods
	case "hooks":
		spec.Hooks = pick(w, nil, []v1alpha1.Hook{{Name: "dns"}})
	case "parameters":
		spec.Parameters = pick(w, nil, []v1alpha1.Parameter{{Name: "tier", Label: "tier"}})
	case "removalPolicy":
		spec.RemovalPolicy = pick(w, "", "", v1alpha1.RemovalOrphan)
	case "rights":
		spec.ServiceAccountRef, spec.WatchScope = pick(w, nil, &v1alpha1.ServiceAccountRef{Name: "writer"}), pick(w, "", v1alpha1.WatchNamespace)
	case "external":
		spec.External = !spec.External
	}
}

func (w *world) dependsOn(name, dependency string) bool {
	c := w.components[name]
	return c != nil && slices.ContainsFunc(c.Spec.DependsOn, func(next string) bool { return next == dependency || w.dependsOn(next, dependency) })
}

// editComponent makes it first, if there is none.
func (w *world) editComponent(name string, edit func(*v1alpha1.ComponentSpec)) {
	before := w.components[name]
	c := cmp.Or(before.DeepCopy(), &v1alpha1.Component{
		ObjectMeta: metav1.ObjectMeta{Name: name, UID: types.UID(fmt.Sprint("uid", w.version)), CreationTimestamp: metav1.NewTime(w.now)},
		Spec:       v1alpha1.ComponentSpec{Resources: []v1alpha1.Resource{{ReadyWhen: "one"}}},
	})
	edit(&c.Spec)
	if before != nil && w.leader != nil { // the CRD refuses a change of sides, so a leader finds only one that an earlier release has stored
		c.Spec.External = before.Spec.External
	}
	if c.Generation++; c.Spec.RemovalPolicy == v1alpha1.RemovalOrphan || (before != nil && before.Spec.External != c.Spec.External) {
		w.mayLeave.Insert(name)
	}
	if spec := &c.Spec; w.tracing {
		var resources []string
		for _, r := range spec.Resources {
			resources = append(resources, fmt.Sprintf("%s=%s adopt:%t protect:%t keep:%t", r.ReadyWhen, r.When, r.Adopt, r.Protect, r.Prune != nil))
		}
		w.note("EDIT %s: revision %s %v, selector %s, match %q, dependsOn %v, external %t, suspend %t, waves %t, policy %q", name, w.compile(spec).ID, resources,
			metav1.FormatLabelSelector(spec.NamespaceSelector), spec.Match, spec.DependsOn, spec.External, spec.Suspend, spec.Rollout != nil, spec.RemovalPolicy)
	}
	w.putComponent(c)
}

func (w *world) deleteComponent(name string) {
	if c := w.components[name].DeepCopy(); c != nil {
		w.note("DELETE Component %s", name)
		c.DeletionTimestamp, c.Generation = new(metav1.NewTime(w.now)), c.Generation+1
		w.putComponent(c)
	}
}

func (w *world) newStamp() map[string]string {
	return map[string]string{
		v1alpha1.AnnotationRequestedBy: "tenant", v1alpha1.AnnotationRequestedAt: w.now.Format(time.RFC3339), v1alpha1.AnnotationOnboardingID: fmt.Sprint("id", w.version),
	}
}

func (w *world) createNamespace(name string) {
	w.note("CREATE namespace %s", name)
	ns := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{
		Name: name, UID: types.UID(fmt.Sprint("uid", w.version)), CreationTimestamp: metav1.NewTime(w.now),
		Labels: pick(w, map[string]string{optIn: "true"}, map[string]string{optIn: "true", "tier": "gold"}), Annotations: map[string]string{},
	}}
	if !w.fault(4) { // or else the webhook misses it
		ns.Annotations, ns.Labels[v1alpha1.LabelPhase] = w.newStamp(), string(v1alpha1.PhasePending)
		for _, c := range w.components {
			if c.Spec.HoldPods && selects(c, ns) {
				ns.Labels[v1alpha1.LabelGate] = v1alpha1.GateClosed
			}
		}
	}
	w.putNamespace(name, ns)
}

func (w *world) tenantActs(name, component string) {
	toggle := func(set map[string]string, key, value string) {
		if set[key] == value {
			delete(set, key)
		} else {
			set[key] = value
		}
		w.note("SET %s of %s to %q", key, name, set[key])
	}
	switch ns, act := w.namespaces[name], w.random.IntN(13); {
	case ns == nil:
		w.createNamespace(name)
	case ns.DeletionTimestamp != nil:
	case act < 2:
		w.deleteNamespace(name)
	case act == 2:
		w.editNamespace(name, func(ns *corev1.Namespace) { toggle(ns.Labels, optIn, "true") })
	case act == 3:
		w.editNamespace(name, func(ns *corev1.Namespace) { toggle(ns.Annotations, v1alpha1.AnnotationPaused, component) })
	case act < 6:
		w.editNamespace(name, func(ns *corev1.Namespace) { toggle(ns.Labels, "tier", pick(w, "gold", "silver")) })
	case act < 9:
		w.editTeam(name, pick(w, editMembers, editUnread, w.editException, w.editException))
	default:
		w.tenantTouches(refOf(name, pick(w, component, settings, admin)))
	}
}

// tenantTouches makes an object of the tenant's own, deletes one, or gives or takes a finalizer.
func (w *world) tenantTouches(ref render.Ref) {
	switch w.note("TOUCH %s", ref); {
	case w.objects[ref] == nil:
		w.putObject(ref, &ownership.Object{}, "")
	case pick(w, true, false):
		w.putObject(ref, deleted(*w.objects[ref]), "")
	default:
		w.setFinalizer(ref, !w.objects[ref].Finalizers)
	}
}

func (w *world) setFinalizer(ref render.Ref, on bool) {
	object := *w.objects[ref]
	if object.Finalizers = on; object.Terminating {
		w.putObject(ref, deleted(object), "")
	} else {
		w.putObject(ref, &object, "")
	}
}

func (w *world) deleteNamespace(name string) {
	w.note("DELETE namespace %s", name)
	w.editNamespace(name, func(ns *corev1.Namespace) { ns.DeletionTimestamp = new(metav1.NewTime(w.now)) })
	w.after(w.upTo(time.Second), func() {
		for _, ref := range sortedRefs(w.objects) {
			if ref.Namespace == name {
				w.putObject(ref, nil, "")
			}
		}
		if w.pods[name] == 0 {
			w.putNamespace(name, nil)
			return
		}
		w.after(w.upTo(10*time.Second), func() { // pods outlast their quota
			w.pods[name] = 0
			w.putNamespace(name, nil)
		})
	})
}

// mend does what the statuses ask of people, as often as not while there is no leader.
func (w *world) mend() {
	if w.note("MEND"); pick(w, true, false) {
		w.crash()
	}
	w.approved, w.canaries, w.moving, w.mistyped = true, nil, false, false
	for _, ref := range sortedRefs(w.objects) {
		if w.objects[ref].Finalizers {
			w.setFinalizer(ref, false)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(w.components)) {
		w.editComponent(name, func(spec *v1alpha1.ComponentSpec) {
			if spec.Suspend, spec.Rollout, spec.Parameters = false, nil, nil; spec.Match == failsWithoutTier {
				spec.Match = goldTier
			}
			if !spec.External {
				spec.Resources[0].ReadyWhen = "one"
			}
			for i, r := range spec.Resources[1:] {
				spec.Resources[1+i] = v1alpha1.Resource{ReadyWhen: r.ReadyWhen, When: "new", Adopt: true}
				spec.DependsOn = nil // a giver would wait for as long as its heir does
			}
		})
		c := w.components[name].DeepCopy()
		c.Annotations = map[string]string{v1alpha1.AnnotationApproveRemovals: w.now.Format(time.RFC3339)}
		w.putComponent(c)
	}
	for _, name := range slices.Sorted(maps.Keys(w.namespaces)) {
		w.editNamespace(name, func(ns *corev1.Namespace) {
			delete(ns.Annotations, v1alpha1.AnnotationPaused)
			if slices.ContainsFunc(nsmeta.Parts(ns), func(p nsmeta.Part) bool { return p.Reason == v1alpha1.ReasonPermanentFailure }) {
				ns.Annotations[v1alpha1.AnnotationRetry] = strings.Join(componentNames, ",")
			}
		})
	}
}
