package doctor

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/nsonboard/nsonboard/charts"
	"github.com/nsonboard/nsonboard/cmd/nsonboard/internal/cluster"
	"github.com/nsonboard/nsonboard/cmd/nsonboard/internal/screen"
	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
)

// patience is how long a working server may take to show that it is.
const patience = 5 * time.Second

// checkCRD looks for fields that this version has and the cluster would drop. Helm and others skip a CRD's upgrade easily.
func (e *exam) checkCRD(ctx context.Context) error {
	ours, stored := &unstructured.Unstructured{}, &unstructured.Unstructured{}
	if err := yaml.Unmarshal([]byte(v1alpha1.CRD()), ours); err != nil {
		return err
	}
	stored.SetGroupVersionKind(ours.GroupVersionKind())
	if err := e.Get(ctx, client.ObjectKeyFromObject(ours), stored); err != nil {
		return err
	}
	if missing := missingFields(schemaOf(ours), schemaOf(stored), ""); len(missing) > 0 {
		e.fail("it is older than this program, and lacks "+screen.Names(missing, false), e.reinstall())
	} else {
		e.ok("%s is served, and up to date", ours.GetName())
	}
	return nil
}

func child(object map[string]any, key string) map[string]any {
	inner, _ := object[key].(map[string]any)
	return inner
}

func schemaOf(crd *unstructured.Unstructured) map[string]any {
	versions, _ := child(crd.Object, "spec")["versions"].([]any)
	for _, entry := range versions {
		if version, _ := entry.(map[string]any); version["name"] == v1alpha1.GroupVersion.Version {
			return child(child(version, "schema"), "openAPIV3Schema")
		}
	}
	return nil
}

func missingFields(ours, stored map[string]any, path string) (missing []string) {
	if items := child(ours, "items"); items != nil {
		return missingFields(items, child(stored, "items"), path)
	}
	fields, storedFields := child(ours, "properties"), child(stored, "properties")
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		if storedFields[name] == nil {
			missing = append(missing, path+name)
		} else {
			missing = append(missing, missingFields(child(fields, name), child(storedFields, name), path+name+".")...)
		}
	}
	return missing
}

// checkServer wants a sign of life, without which the Components' statuses are only a memory.
func (e *exam) checkServer(ctx context.Context) error {
	if d := e.server.Deployment; d != nil && d.Status.ReadyReplicas == 0 {
		e.fail(fmt.Sprintf("Deployment %s/%s has no ready pod", d.Namespace, d.Name), e.seeLogs())
		return nil
	}
	unseen, err := e.awaitObserved(ctx)
	if err != nil {
		return err
	}
	if len(unseen) > 0 {
		e.fail("nothing has taken up the latest spec of Component "+screen.Names(unseen, false), e.seeLogs())
		return nil
	}
	leader, leased, err := e.AwaitRenewal(ctx, e.server.Namespace, patience)
	switch e.leads = leader != "" || (!leased && e.answers); {
	case err != nil:
		e.leads = false
		return err
	case leader != "":
		e.ok("%s leads", leader)
	case leased:
		e.fail(fmt.Sprintf("no replica renews the Lease %s/%s", e.server.Namespace, cluster.LeaseName), e.seeLogs()+" If it now runs without --leader-elect, delete the Lease.")
	case e.answers:
		e.ok("it runs, without leader election")
	default:
		e.say(Unknown, "it has no Lease and no webhook answers, so nothing shows that it runs", e.seeLogs())
	}
	return nil
}

func (e *exam) awaitObserved(ctx context.Context) (unseen []string, err error) {
	err = cluster.Await(ctx, patience, func() (bool, error) {
		components, err := e.Components(ctx)
		if err != nil {
			return false, err
		}
		e.components, unseen = components, nil
		for _, c := range components {
			if c.Status.ObservedGeneration != c.Generation {
				unseen = append(unseen, c.Name)
			}
		}
		return len(unseen) == 0, nil
	})
	return unseen, err
}

// checkVersion matters because plan, audit and status run this program's copy of the server's decisions.
func (e *exam) checkVersion(ctx context.Context) error {
	var server string
	err := cluster.Await(ctx, patience, func() (bool, error) { // a new leader takes a moment to say
		summary, err := e.Summary(ctx, e.server.Namespace)
		server = summary.Version
		return server == charts.Version() || !e.leads, client.IgnoreNotFound(err)
	})
	switch {
	case err != nil:
		return err
	case server == charts.Version():
		e.ok("the command and the server are of the same release")
	case server == "" && !e.leads:
		e.say(Unknown, "only a running server can tell", "")
	default:
		e.say(Warn, fmt.Sprintf("the command is %s, and the server %s, so plan and audit may not foretell what it does", charts.Version(), cmp.Or(server, "is older")),
			"Use the command of the server's release, or upgrade the server.")
	}
	return nil
}

// checkQueue takes the leader's word, which looks at each durable every few seconds. NATS itself may be on the pod's loopback.
func (e *exam) checkQueue(context.Context) error {
	var broken []string
	var why string
	for _, c := range e.components {
		if ready := readyOf(&c); ready.Reason == v1alpha1.ReasonQueueUnavailable {
			broken, why = append(broken, c.Name), ready.Message
		}
	}
	told := slices.DeleteFunc(slices.Clone(e.components), func(c v1alpha1.Component) bool { return readyOf(&c).Status != metav1.ConditionTrue })
	switch {
	case !e.leads:
		e.say(Unknown, "only a running server can tell", "")
	case len(broken) > 0:
		e.fail(fmt.Sprintf("no work can be queued for %s: %s", screen.Names(broken, false), why),
			"See that NATS runs with JetStream, and that --nats-url and the credentials are right. The streams and consumers come back by themselves.")
	case len(told) == 0:
		e.say(Unknown, "no Component is ready, so there is no consumer to tell by", "")
	default:
		e.ok("the server reaches it, and has the durable consumer of %s", screen.Count(len(told), "Component"))
	}
	return nil
}

func readyOf(c *v1alpha1.Component) metav1.Condition {
	return ptr.Deref(meta.FindStatusCondition(c.Status.Conditions, v1alpha1.ConditionReady), metav1.Condition{})
}
