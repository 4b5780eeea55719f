package decide

import (
	"cmp"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/nsonboard/nsonboard/internal/budget"
	"github.com/nsonboard/nsonboard/internal/cause"
	"github.com/nsonboard/nsonboard/internal/ownership"
	"github.com/nsonboard/nsonboard/internal/render"
	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
)

// The part is Component "c" in namespace "shop", whose UID is "uid". It renders the hash "h".
var (
	part     = Part{Component: "c", Namespace: "shop", UID: "uid"}
	settings = render.Ref{Kind: schema.GroupKind{Kind: "ConfigMap"}, Namespace: "shop", Name: "it"}
	inHub    = render.Ref{Kind: settings.Kind, Namespace: "hub", Name: "it"}
	binding  = render.Ref{Kind: schema.GroupKind{Group: rbacv1.GroupName, Kind: "RoleBinding"}, Namespace: "shop", Name: "it"}
	claim    = render.Ref{Kind: schema.GroupKind{Kind: "PersistentVolumeClaim"}, Namespace: "shop", Name: "it"}
	quota    = render.Ref{Kind: schema.GroupKind{Kind: "ResourceQuota"}, Namespace: "shop", Name: "it"}
	volume   = render.Ref{Kind: schema.GroupKind{Kind: "PersistentVolume"}, Name: "it"}
)

type spec = v1alpha1.Resource

func wants(s spec) *Desired {
	if s.Mode == v1alpha1.ModeCreateOnce || s.Mode == v1alpha1.ModeInitial {
		return &Desired{Spec: &s, Hash: ownership.HashOnce}
	}
	return &Desired{Spec: &s, Hash: "h"}
}

// stored reads words such as "c h for=shop owner keep": the Component, the hash, and then the flags.
func stored(words string) *ownership.Object {
	all := append(strings.Fields(words), "", "")
	has := func(flag string) bool { return slices.Contains(all, flag) }
	o := &ownership.Object{Terminating: has("terminating"), Finalizers: has("finalizer"), Tampered: has("tampered")}
	if all[0] == "-" {
		return o
	}
	o.Marks = ownership.Marks{
		Component: all[0], Hash: all[1], For: strings.TrimPrefix(all[2], "for="),
		Keep: has("keep"), KeepOnExit: has("keep-on-exit"), Copy: has("copy"),
		Adopted: has("adopted"), Shared: has("shared"), Protected: has("protected"), Released: has("released"),
	}
	if has("owner") {
		o.Owner = part.UID
	}
	return o
}

type decisionTest struct {
	name string
	Case
	action Action
	// marks are as stored takes them. For a Conflict or a Wait they are some words of why.
	marks  string
	repair bool
}

func check(t *testing.T, tests []decisionTest) {
	t.Helper()
	for _, test := range tests {
		c := test.Case
		c.Component, c.Namespace, c.UID, c.Ref = part.Component, part.Namespace, part.UID, cmp.Or(c.Ref, settings)
		d := Object(c)
		switch {
		case d.Action != test.action || d.Repair != test.repair:
			t.Errorf("%s: %s with repair %t, want %s with %t", test.name, d.Action, d.Repair, test.action, test.repair)
		case d.Action == Conflict:
			if d.Err == nil || !strings.Contains(d.Err.Error(), test.marks) || cause.Reason(d.Err) != v1alpha1.ReasonConflict {
				t.Errorf("%s: the error is %v, want a Conflict with %q", test.name, d.Err, test.marks)
			}
		case d.Action == Wait:
			if !strings.Contains(d.Why, test.marks) || test.marks == "" {
				t.Errorf("%s: it %s, want %q", test.name, d.Why, test.marks)
			}
		case d.Err != nil || d.Marks != stored(cmp.Or(test.marks, "-")).Marks:
			t.Errorf("%s: the marks are %+v with the error %v, want %q", test.name, d.Marks, d.Err, test.marks)
		}
	}
}

func TestAMissingObject(t *testing.T) {
	plain, restoring := wants(spec{}), Part{Restoring: true}
	once, initial := wants(spec{Mode: v1alpha1.ModeCreateOnce}), wants(spec{Mode: v1alpha1.ModeInitial})
	check(t, []decisionTest{
		{"new", Case{Desired: plain}, Create, "c h for=shop owner", false},
		{"lost", Case{Desired: plain, Lost: true}, Create, "c h for=shop owner", true},
		{"protected", Case{Desired: wants(spec{Protect: true})}, Create, "c h for=shop owner protected", false},
		{"never pruned", Case{Desired: wants(spec{Prune: new(false)})}, Create, "c h for=shop owner keep", false},
		{"created once", Case{Desired: once}, Create, "c once for=shop owner keep", false},
		{"initial", Case{Desired: initial}, Create, "c once for=shop owner keep released", false},
		{"initial, elsewhere", Case{Ref: inHub, Desired: initial}, Create, "c once for=shop keep released", false},
		{"elsewhere", Case{Ref: inHub, Desired: plain}, Create, "c h for=shop owner", false},
		{"elsewhere, with Orphan", Case{Part: Part{Orphan: true}, Ref: inHub, Desired: plain}, Create, "c h for=shop", false},
		{"data inside", Case{Ref: claim, Desired: plain}, Create, "c h for=shop owner keep", false},
		{"data elsewhere outlives the tenant", Case{Ref: volume, Desired: plain}, Create, "c h for=shop keep", false},
		{"data that is pruned", Case{Ref: volume, Desired: wants(spec{Prune: new(true)})}, Create, "c h for=shop owner", false},
		{"the manifest names the owner", Case{Ref: volume, Desired: &Desired{Spec: &spec{}, Hash: "h", Owner: "uid"}}, Create, "c h for=shop owner keep", false},
		{"in a restore", Case{Part: restoring, Desired: plain}, Wait, "yet to be restored", false},
		{"a binding in a restore", Case{Part: restoring, Ref: binding, Desired: plain}, Create, "c h for=shop owner", false},
		{"one that may have been adopted", Case{Part: restoring, Ref: binding, Desired: wants(spec{Adopt: true})}, Wait, "yet to be restored", false},
		{"a quota in a restore", Case{Part: restoring, Ref: quota, Desired: plain}, Wait, "yet to be restored", false},
		{"its edit", Case{Part: restoring, Ref: quota, Desired: plain, Stored: stored("c old for=shop")}, Wait, "until the restore is over", false},
		{"its repair", Case{Part: restoring, Ref: quota, Desired: plain, Stored: stored("c h for=shop owner")}, Update, "c h for=shop owner", true},
		{"a claim in a restore", Case{Part: restoring, Ref: claim, Desired: plain}, Wait, "yet to be restored", false},
		{"created once, in a restore", Case{Part: restoring, Desired: once}, Wait, "yet to be restored", false},
		{"initial, in a restore", Case{Part: restoring, Desired: initial}, Wait, "yet to be restored", false},
	})
}

func TestAnObjectOfOurs(t *testing.T) {
	const ours = "c h for=shop owner"
	plain, old := wants(spec{}), stored("c old for=shop owner")
	check(t, []decisionTest{
		{"intact", Case{Desired: plain, Stored: stored(ours), Intact: true}, Leave, ours, false},
		{"drifted", Case{Desired: plain, Stored: stored(ours)}, Update, ours, true},
		{"edited", Case{Desired: plain, Stored: old, Intact: true}, Update, ours, false},
		{"changed by its tenant", Case{Desired: wants(spec{Mode: v1alpha1.ModeCreateOnce}), Stored: stored("c once for=shop owner keep")}, Leave, "c once for=shop owner keep", false},
		{"now initial", Case{Desired: wants(spec{Mode: v1alpha1.ModeInitial}), Stored: old}, Leave, "", false},
		{"adopted earlier", Case{Desired: plain, Stored: stored("c old for=shop owner keep adopted")}, Update, ours + " keep adopted", false},
		{"released earlier", Case{Desired: plain, Stored: stored("c h for=shop released")}, Adopt, ours, false},
		{"its label removed", Case{Desired: plain, Stored: stored(ours + " released"), Lost: true}, Update, ours, true},
		{"its marks removed", Case{Desired: plain, Stored: stored("- tampered")}, Update, ours, true},
		{"its marks and managers removed", Case{Desired: wants(spec{Adopt: true}), Stored: stored("-"), WasOurs: true}, Update, ours + " keep adopted", true},
		{"held by a finalizer", Case{Desired: plain, Stored: stored(ours + " terminating")}, Conflict, "finalizer", false},

		{"immutable", Case{Desired: plain, Stored: old, Immutable: true}, Conflict, "recreate: true", false},
		{"immutable, with recreate", Case{Desired: wants(spec{Recreate: true}), Stored: old, Immutable: true}, Recreate, ours, false},
		{"a binding", Case{Ref: binding, Desired: plain, Stored: old, Immutable: true}, Recreate, ours, false},
		{"a binding that is never pruned", Case{Ref: binding, Desired: wants(spec{Prune: new(false)}), Stored: old, Immutable: true}, Conflict, "prune: false", false},
		{"frozen by its tenant", Case{Desired: plain, Stored: old, Immutable: true, Frozen: true}, Recreate, ours, false},
		{"frozen, and held", Case{Desired: plain, Stored: stored("c old for=shop finalizer"), Immutable: true, Frozen: true}, Conflict, "immutable", false},
		{"a guardrail that an earlier release adopted", Case{Ref: binding, Desired: wants(spec{Adopt: true}), Stored: stored(ours + " keep adopted")}, Update, ours + " keep-on-exit adopted", false},
		{"data", Case{Ref: claim, Desired: wants(spec{Recreate: true}), Stored: old, Immutable: true}, Conflict, "holds data", false},
		{"data that is pruned", Case{Ref: claim, Desired: wants(spec{Recreate: true, Prune: new(true)}), Stored: old, Immutable: true}, Recreate, ours, false},
	})
}

func TestSomeoneElsesObject(t *testing.T) {
	const adopted = "c h for=shop owner keep adopted"
	plain, adopting := wants(spec{}), wants(spec{Adopt: true})
	check(t, []decisionTest{
		{"unmarked", Case{Desired: plain, Stored: stored("-")}, Conflict, "someone else's", false},
		{"unmarked, with adopt", Case{Desired: adopting, Stored: stored("-")}, Adopt, adopted, false},
		{"adopted, to be pruned", Case{Desired: wants(spec{Adopt: true, Prune: new(true)}), Stored: stored("-")}, Adopt, "c h for=shop owner adopted", false},
		{"a guardrail", Case{Ref: binding, Desired: adopting, Stored: stored("-")}, Adopt, "c h for=shop owner keep-on-exit adopted", false},
		{"a guardrail that is never pruned", Case{Ref: binding, Desired: wants(spec{Adopt: true, Prune: new(false)}), Stored: stored("-")}, Adopt, adopted, false},
		{"a guardrail elsewhere", Case{Ref: render.Ref{Kind: binding.Kind, Namespace: "hub"}, Desired: adopting, Stored: stored("-")}, Adopt, "c h for=shop keep adopted", false},
		{"released by another Component", Case{Desired: plain, Stored: stored("d h for=shop released")}, Conflict, "Component d has released it", false},
	})
}

func TestAnotherComponentsObject(t *testing.T) {
	const ours = "c h for=shop owner"
	from := func(marks string, holder Holder, s spec) Case {
		return Case{Desired: wants(s), Stored: stored(marks), Holder: &holder}
	}
	letGo, alike, other := Holder{}, Holder{Now: "h", Latest: "h"}, Holder{Now: "old", Latest: "old"}
	check(t, []decisionTest{
		{"let go", from("d old for=shop owner", letGo, spec{}), HandOver, ours, false},
		{"let go, and ours says adopt", from("d old for=shop owner", letGo, spec{Adopt: true}), HandOver, ours, false},
		{"adopted by the giver", from("d h for=shop keep adopted", letGo, spec{}), HandOver, ours + " keep adopted", false},
		{"from another account", from("d h for=shop", Holder{OtherAccount: true}, spec{}), Conflict, "serviceAccountRef", false},
		{"from another account, with adopt", from("d h for=shop", Holder{OtherAccount: true}, spec{Adopt: true}), HandOver, ours, false},
		{"it would lose its protection", from("d h for=shop protected", letGo, spec{}), Conflict, "protects or keeps", false},
		{"it would no longer be kept", from("d h for=shop keep", letGo, spec{}), Conflict, "protects or keeps", false},
		{"it would no longer be orphaned", from("d h for=shop", Holder{Orphan: true}, spec{}), Conflict, "protects or keeps", false},
		{"it stays protected", from("d h for=shop protected", letGo, spec{Protect: true}), HandOver, ours + " protected", false},
		{"both render it alike", from("d h for=shop", alike, spec{Adopt: true}), Leave, "", false},
		{"alike, and we protect it", from("d h for=shop", alike, spec{Protect: true}), HandOver, ours + " protected", false},
		{"the same edit, which reaches us first", from("d old for=shop", alike, spec{}), HandOver, ours, false},
		{"they differ", from("d old for=shop", other, spec{Adopt: true}), Conflict, "renders it differently", false},
		{"the giver's wave has yet to come", from("d old for=shop", Holder{Now: "old"}, spec{}), Wait, "yet to reach it", false},
	})
}

func TestAnObjectThatAnotherNamespaceAnswersFor(t *testing.T) {
	const ours, joined = "c h for=shop owner", "c h for=blog shared"
	held := func(marks string, holder *Holder) Case {
		return Case{Ref: inHub, Desired: wants(spec{}), Stored: stored(marks), Sharer: "blog", Holder: holder, Intact: true}
	}
	check(t, []decisionTest{
		{"alike", held("c h for=blog", nil), Update, joined, false},
		{"joined already", held(joined, nil), Leave, joined, false},
		{"otherwise", held("c other for=blog", nil), Conflict, "namespace blog", false},
		{"an edit that reaches us first", held("c old for=blog shared", &Holder{Now: "h"}), Update, joined, false},
		{"no longer rendered there", held("c old for=blog", &Holder{Now: ""}), Update, ours, false},
		{"stuck there", held("c old for=blog shared", &Holder{Now: Unrenderable}), Conflict, "can't be rendered", false},
		{"stuck there, and data has changed", Case{Ref: inHub, Desired: wants(spec{}), Stored: stored("c old for=blog shared"), Sharer: "blog", Holder: &Holder{Now: Unrenderable}, Agreed: true}, Update, "c h for=shop shared", false},
		{"stuck there, but alike", held(joined, &Holder{Now: Unrenderable}), Leave, joined, false},
		{"it is in that namespace", held("c other for=hub", nil), Conflict, "namespace hub", false},
		{"a forged name", Case{Desired: wants(spec{}), Stored: stored("c h for=blog"), Intact: true}, Update, ours, false},
		{"no name", Case{Desired: wants(spec{}), Stored: stored("c h for="), Intact: true}, Update, ours, false},
	})
}

func TestAnObjectThatIsNoLongerRendered(t *testing.T) {
	const ours, released = "c h for=shop owner", "c h for=shop released"
	check(t, []decisionTest{
		{"ours", Case{Stored: stored(ours)}, Delete, "", false},
		{"gone", Case{}, Leave, "", false},
		{"being deleted", Case{Stored: stored(ours + " terminating")}, Wait, "finalizer", false},
		{"an heir wants it", Case{Stored: stored(ours + " keep"), Heir: "d"}, Wait, "Component d", false},
		{"an adopted guardrail", Case{Ref: binding, Stored: stored(ours + " keep-on-exit adopted")}, Delete, "", false},
		{"an adopted guardrail, on leaving", Case{Part: Part{Exiting: true}, Ref: binding, Stored: stored(ours + " keep-on-exit")}, Release, released + " keep-on-exit", false},
		{"in a restore", Case{Part: Part{Restoring: true}, Stored: stored(ours)}, Wait, "restore", false},
		{"a grant in a restore", Case{Part: Part{Restoring: true}, Ref: binding, Stored: stored(ours)}, Delete, "", false},
		{"beside a failure", Case{Stored: stored(ours), Failing: true}, Wait, AwaitsSuccess, false},
		{"a grant beside a failure", Case{Ref: binding, Stored: stored(ours), Failing: true}, Delete, "", false},
		{"a Secret's copy beside a failure", Case{Ref: render.Ref{Kind: schema.GroupKind{Kind: "Secret"}, Namespace: "shop", Name: "pull"}, Stored: stored(ours + " copy"), Failing: true}, Delete, "", false},
		{"a ConfigMap's copy beside a failure", Case{Stored: stored(ours + " copy"), Failing: true}, Wait, "until the rest has worked", false},
		{"a grant whose successor is refused", Case{Ref: binding, Stored: stored(ours), Failing: true, Unreplaced: true}, Wait, AwaitsSuccess, false},
		{"unmarked", Case{Stored: stored("- tampered")}, Leave, "", false},
		{"another Component's", Case{Stored: stored("d h for=shop")}, Leave, "", false},
		{"released already", Case{Stored: stored(released)}, Leave, "", false},
		{"kept", Case{Stored: stored(ours + " keep protected")}, Release, released + " keep", false},
		{"kept, whatever a later spec says", Case{Stored: stored(ours + " keep"), Prune: new(true)}, Release, released + " keep", false},
		{"kept by a spec that it never had", Case{Stored: stored(ours), Prune: new(false)}, Release, released, false},
		{"needed", Case{Stored: stored(ours), Needed: true}, Release, released, false},

		{"another namespace's", Case{Ref: inHub, Stored: stored("c h for=blog")}, Leave, "", false},
		{"another namespace wants it otherwise", Case{Ref: inHub, Stored: stored(ours), Sharer: "blog"}, Delete, "", false},
		{"shared", Case{Ref: inHub, Stored: stored("c h for=shop shared"), Sharer: "blog"}, HandOver, "c h for=blog shared", false},
		{"shared, and we are the last", Case{Ref: inHub, Stored: stored("c h for=shop shared")}, Delete, "", false},
		{"its holder stays", Case{Ref: inHub, Stored: stored("c h for=blog shared"), Sharer: "blog"}, Leave, "", false},
		{"it is in its holder", Case{Ref: inHub, Stored: stored("c h for=hub shared")}, Leave, "", false},
		{"its holder has left", Case{Ref: inHub, Stored: stored("c h for=blog shared"), Sharer: "docs"}, HandOver, "c h for=docs shared", false},
		{"its holder leaves with us", Case{Ref: inHub, Stored: stored("c h for=blog shared")}, Delete, "", false},
	})
}

func TestAQuotaThatLeavesItsBudget(t *testing.T) {
	const ours = "c h for=shop owner"
	leaving := func(marks, hard, used string, part Part) Case {
		cpus := func(amount string) budget.Amounts {
			return budget.Amounts{"cpu": resource.MustParse(amount), "pods": resource.MustParse("1")}
		}
		c := Case{Part: part, Ref: quota, Stored: stored(marks), Needed: part.Orphan}
		c.LeavesBudget, c.Stored.Quota = true, &budget.Quota{Group: "web", Resources: []corev1.ResourceName{"cpu"}, Hard: cpus(hard), Used: cpus(used)}
		return c
	}
	check(t, []decisionTest{
		{"not in use", leaving(ours, "2", "0", Part{}), Delete, "", false},
		{"in use", leaving(ours, "2", "1", Part{}), Delete, "c drained for=shop owner", false},
		{"at zeros", leaving("c drained for=shop owner", "0", "1", Part{}), Wait, "group web", false},
		{"raised again by hand", leaving("c drained for=shop owner", "2", "1", Part{}), Delete, "c drained for=shop owner", false},
		{"before the next is in force", Case{Ref: quota, Stored: stored(ours), AwaitsQuota: true}, Wait, "next quota", false},
		{"adopted", leaving(ours+" keep-on-exit", "2", "0", Part{Exiting: true}), Delete, "", false},
		{"with Orphan", leaving(ours, "2", "0", Part{Orphan: true, Exiting: true}), Delete, "", false},
		{"at zeros, once the budget has gone", Case{Ref: quota, Stored: stored("c drained for=shop owner"), Needed: true}, Delete, "", false},
	})
}
