package jobs

import (
	"errors"
	"testing"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/nsonboard/nsonboard/test/harness"
	"github.com/nsonboard/nsonboard/test/harness/scenario"
)

func TestAnUnansweredWriteOfARecordCostsNoPatchItsUndo(t *testing.T) {
	for verb, rest := range map[string]string{
		"delete": "",
		"update": "\n- {mode: Initial, manifest: {apiVersion: v1, kind: ServiceAccount, metadata: {name: first}}}",
	} {
		t.Run(verb, func(t *testing.T) {
			s := scenario.Private(t, harness.StackOptions{})
			s.Component("tier", `resources:
- {when: has(ns.labels.managed), mode: Patch, manifest: {apiVersion: v1, kind: Namespace, metadata: {name: '${ns.name}', labels: {tier: ours}}}}`+rest)
			name := active(s, "team", labels.Set{"tier": "theirs", "managed": "yes"})
			namespace := scenario.Namespace(name)
			unmute := s.Proxy.MuteWatches(harness.Match{Resource: "configmaps"})
			writes := harness.Match{Verbs: []string{verb}, Resource: "configmaps"}
			s.Proxy.Forget()
			lift := s.Inject(harness.Fault{Match: writes, Status: 503, AfterEffect: true})
			s.SetLabel(namespace, "managed", "")
			s.WaitRequests(writes, 1)
			s.SetLabel(namespace, "managed", "yes")
			lift()
			s.Eventually("the patch again", func() error {
				return errors.Join(s.HasField(namespace, ".metadata.labels.tier", "ours"), s.HasField(namespace, `.metadata.labels.nsonboard\.dev/phase`, harness.Active))
			})
			unmute()

			offboard(s, name)

			s.Must(s.HasField(namespace, ".metadata.labels.tier", "theirs"))
		})
	}
}
