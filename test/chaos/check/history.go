package check

import (
	"fmt"
	"path"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nsonboard/nsonboard/test/harness"
)

// Note adds a line to the history.
func (c *Checker) Note(format string, args ...any) {
	fmt.Fprintf(c.history, "%s %s\n", time.Now().UTC().Format("15:04:05.000"), fmt.Sprintf(format, args...))
}

func describe(object client.Object) string {
	switch o := object.(type) {
	case nil:
		return "deleted"
	case *corev1.Namespace:
		facts := []string{fmt.Sprintf("uid=%.8s terminating=%t", o.UID, o.DeletionTimestamp != nil)}
		for _, label := range []string{harness.EnabledLabel, SizeLabel, TierLabel, harness.GateLabel, harness.PhaseLabel} {
			facts = append(facts, path.Base(label)+"="+o.Labels[label])
		}
		facts = append(facts, "level="+o.Annotations[LevelAnnotation])
		for _, component := range Components {
			if reason, hash := harness.PartOf(o, component).Reason, hashOf(o, component); reason+hash != "" {
				facts = append(facts, fmt.Sprintf("%s=%s(%s)", component, reason, hash))
			}
		}
		return strings.Join(facts, " ")
	case *unstructured.Unstructured:
		status, _ := o.Object["status"].(map[string]any)
		return fmt.Sprintf("generation=%d rollout=%v recentRemovals=%v", o.GetGeneration(), status["rollout"], status["recentRemovals"])
	default:
		return fmt.Sprintf("uid=%.8s generation=%d content=%q foreign=%t", o.GetUID(), generationOf(o), contentOf(o), isForeign(o))
	}
}
