package overview

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nsonboard/nsonboard/cmd/nsonboard/internal/screen"
	"github.com/nsonboard/nsonboard/internal/nsmeta"
	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
)

func TestTenThousandNamespacesFitOnOneScreen(t *testing.T) {
	var namespaces []*corev1.Namespace
	for i := range 10_000 {
		name := fmt.Sprint("team-", i)
		part := nsmeta.Part{Component: "config", Phase: v1alpha1.PhaseActive}
		switch i % 10 {
		case 1, 2:
			part.Phase, part.Reason, part.Message = v1alpha1.PhaseFailed, "Denied", fmt.Sprintf("ConfigMap %s/a: \x1b[2Jrequest %08x was denied", name, i)
		case 3:
			part.Phase, part.Reason, part.Message = v1alpha1.PhaseFailed, "InvalidParameter", "the size is "+strings.Repeat("x", i%100)
		}
		namespaces = append(namespaces, &corev1.Namespace{
			ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{v1alpha1.LabelPhase: string(part.Phase)}},
			Status:     corev1.NamespaceStatus{Conditions: []corev1.NamespaceCondition{part.Condition()}},
		})
	}
	var text strings.Builder
	out := screen.New(&text)

	summarize(nsmeta.Selector{}, []v1alpha1.Component{{ObjectMeta: metav1.ObjectMeta{Name: "config"}}}, namespaces, false).Write(out, false)

	if err := out.Flush(); err != nil {
		t.Fatal(err)
	}
	got := text.String()
	for _, want := range []string{
		"Failed config: Denied in 2000 namespaces (team-1, team-1001, team-1002 and 1997 more)\n  ConfigMap <namespace>/a:",
		"InvalidParameter in 300 namespaces with other messages", "and 9985 more", "10000 namespaces: 3000 Failed, 7000 Active",
	} {
		if !strings.Contains(got, want) {
			t.Errorf("it lacks %q", want)
		}
	}
	if t.Failed() || strings.Count(got, "\n") > 50 || strings.Contains(got, "\x1b") {
		t.Errorf("want at most 50 lines and no escape, got:\n%s", got)
	}
}
