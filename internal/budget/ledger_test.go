package budget_test

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nsonboard/nsonboard/internal/budget"
	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
)

var now = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

// amounts reads cpu=1,memory=2Gi.
func amounts(text string) budget.Amounts {
	all := budget.Amounts{}
	for entry := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == ',' }) {
		name, value, _ := strings.Cut(entry, "=")
		all[corev1.ResourceName(name)] = resource.MustParse(value)
	}
	return all
}

// tenant is one namespace. It asks of the group web, unless it says otherwise.
type tenant struct {
	// has and uses are its quota's, in the group web, and asks its rendering's.
	has, uses, asks string
	group, budget   string
	// forged has its quota record this group, with no claim behind it.
	forged string
}

func (t tenant) join(l *budget.Ledger, name string) *budget.Ask {
	l.SetStanding(name, "uid", budget.Member, true)
	limit := amounts(cmp.Or(t.budget, "cpu=10,memory=10Gi"))
	if t.has != "" {
		quota, err := budget.Read(&corev1.ResourceQuota{
			ObjectMeta: metav1.ObjectMeta{Name: "quota", Annotations: map[string]string{v1alpha1.AnnotationBudgetGroup: cmp.Or(t.forged, "web")}},
			Spec:       corev1.ResourceQuotaSpec{Hard: corev1.ResourceList(amounts(t.has))},
			Status:     corev1.ResourceQuotaStatus{Hard: corev1.ResourceList(amounts(t.has)), Used: corev1.ResourceList(amounts(t.uses))},
		})
		if err != nil {
			panic(err)
		}
		l.SetQuota(name, "quota", quota)
	}
	if t.has != "" && t.forged == "" {
		l.SetClaim(name, budget.Claim{Shares: budget.Shares{"web": {}}}, true, now)
	}
	hard := amounts(cmp.Or(t.asks, t.has))
	ask := &budget.Ask{Group: cmp.Or(t.group, "web"), Budget: limit, Name: "quota", Hard: hard.With(hard.Only(limit.Names()))}
	l.SetAsk(name, ask)
	return ask
}

func TestDecide(t *testing.T) {
	for name, c := range map[string]struct {
		other, asker tenant
		// given is empty for an ask that is admitted.
		given, says string
	}{
		"all that is left":           {other: tenant{has: "cpu=6"}, asker: tenant{asks: "cpu=4"}},
		"a thousandth more":          {tenant{has: "cpu=6"}, tenant{asks: "cpu=4001m,pods=5"}, "web: cpu=0,memory=0,pods=5", "asks for cpu=4001m, and group web has cpu=4 left for it, of a budget of cpu=10. The rest is held by other (cpu=6)"},
		"a raise keeps what it has":  {tenant{has: "cpu=6"}, tenant{has: "cpu=2,memory=2Gi", asks: "cpu=5,memory=1Gi"}, "web: cpu=2,memory=2Gi", "it has cpu=2,memory=2Gi"},
		"its own share is its room":  {other: tenant{has: "cpu=6"}, asker: tenant{has: "cpu=3", asks: "cpu=4"}},
		"use counts above the quota": {tenant{has: "cpu=1", uses: "cpu=9"}, tenant{asks: "cpu=2"}, "web: cpu=0,memory=0", "other (cpu=9, still in use)"},
		"the other name of a resource": {
			tenant{has: "requests.cpu=9"}, tenant{asks: "requests.cpu=2"}, "web: cpu=0,memory=0,requests.cpu=2", "cpu=1 left",
		},
		"the smallest budget wins":           {tenant{has: "cpu=1", budget: "cpu=3"}, tenant{asks: "cpu=3"}, "web: cpu=0,memory=0", "a budget of cpu=3"},
		"a group that is over keeps all":     {other: tenant{has: "cpu=9"}, asker: tenant{has: "cpu=9"}},
		"and may lower":                      {other: tenant{has: "cpu=9"}, asker: tenant{has: "cpu=9", asks: "cpu=8"}},
		"and may raise another resource":     {other: tenant{has: "cpu=9"}, asker: tenant{has: "cpu=9", asks: "cpu=9,memory=1Gi"}},
		"but not up to what it uses":         {tenant{has: "cpu=9"}, tenant{has: "cpu=1", uses: "cpu=5", asks: "cpu=5"}, "web: cpu=1,memory=0", "cpu=1 left"},
		"a resource that is newly budgeted":  {tenant{has: "memory=10Gi"}, tenant{has: "cpu=1", asks: "cpu=1,memory=1Gi"}, "web: cpu=1,memory=0", "memory=0 left"},
		"a move takes its use along":         {tenant{has: "cpu=1"}, tenant{has: "cpu=8", uses: "cpu=8", asks: "cpu=1", group: "ops", budget: "cpu=4"}, "web: cpu=1", "uses cpu=8"},
		"a move first comes down":            {tenant{has: "cpu=1"}, tenant{has: "cpu=8", asks: "cpu=1", group: "ops", budget: "cpu=4"}, "web: cpu=1", "Waiting until Kubernetes has lowered"},
		"a forged quota costs no other team": {other: tenant{has: "cpu=10", forged: "web", group: "ops"}, asker: tenant{asks: "cpu=10"}},
		"amounts past an int64 of thousandths": {
			tenant{has: "memory=5Ei", budget: "memory=7Ei"}, tenant{asks: "memory=5Ei", budget: "memory=7Ei"}, "web: memory=0", "memory=2Ei left",
		},
	} {
		t.Run(name, func(t *testing.T) {
			l := budget.New()
			c.other.join(l, "other")
			v, given := l.Decide("asker", c.asker.join(l, "asker"), now), ""
			if v.Hard != nil {
				given = v.Group + ": " + v.Hard.String()
			}
			if says := fmt.Sprint(v.Err, v.Waiting); given != c.given || !strings.Contains(says, c.says) {
				t.Errorf("it is given %q and says %q, want %q and %q", given, says, c.given, c.says)
			}
		})
	}
}

func TestANewcomerDoesNotPassThoseWhoWaitAndFit(t *testing.T) {
	l := budget.New()
	tenant{has: "cpu=10"}.join(l, "holder")
	for i, name := range []string{"too-large", "z-first", "a-second"} {
		v := l.Decide(name, tenant{asks: []string{"cpu=9", "cpu=3", "cpu=3"}[i]}.join(l, name), now.Add(time.Duration(i)))
		l.SetClaim(name, v.Claim, true, now)
		l.RunEnded(name, false, now)
	}
	l.Due(now)
	tenant{has: "cpu=6"}.join(l, "holder")
	if due := l.Due(now); !slices.Equal(due, []string{"z-first", "holder"}) {
		t.Errorf("due are %v", due)
	}
	if v := l.Decide("new", tenant{asks: "cpu=2"}.join(l, "new"), now.Add(time.Hour)); !strings.Contains(fmt.Sprint(v.Err), "z-first (cpu=3)") {
		t.Errorf("the newcomer gets %v", v)
	}
}

func TestStandingOfDeleted(t *testing.T) {
	remaining := func(status corev1.ConditionStatus, message string) corev1.NamespaceCondition {
		return corev1.NamespaceCondition{Type: corev1.NamespaceContentRemaining, Status: status, Message: message}
	}
	secrets := remaining("True", "Some resources are remaining: secrets. has 1 resource instances")
	for name, c := range map[string]struct {
		conditions []corev1.NamespaceCondition
		want       budget.Standing
	}{
		"not looked at yet":      {nil, budget.Terminating},
		"pods are deleted first": {[]corev1.NamespaceCondition{remaining("False", "All content successfully removed")}, budget.Terminating},
		"pods are left":          {[]corev1.NamespaceCondition{remaining("True", "Some resources are remaining: pods. has 2 resource instances")}, budget.Terminating},
		"only others are left":   {[]corev1.NamespaceCondition{secrets}, budget.Emptied},
		"a list has failed":      {[]corev1.NamespaceCondition{secrets, {Type: corev1.NamespaceDeletionContentFailure, Status: "True"}}, budget.Terminating},
	} {
		if got := budget.StandingOfDeleted(&corev1.Namespace{Status: corev1.NamespaceStatus{Conditions: c.conditions}}); got != c.want {
			t.Errorf("%s: got %d, want %d", name, got, c.want)
		}
	}
}
