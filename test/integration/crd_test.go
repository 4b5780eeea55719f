package integration

import (
	"errors"
	"net/http"
	"testing"
	"time"

	"github.com/nsonboard/nsonboard/test/harness"
	"github.com/nsonboard/nsonboard/test/harness/scenario"
)

func TestTheCRDsDeletionRemovesNothing(t *testing.T) {
	const spec = `resources:
- manifest: {apiVersion: v1, kind: ConfigMap, metadata: {name: settings}}
- {mode: Patch, manifest: {apiVersion: v1, kind: Namespace, metadata: {labels: {mesh: 'on'}}}}`
	crd := scenario.Ref{APIVersion: "apiextensions.k8s.io/v1", Kind: "CustomResourceDefinition", Name: "components.nsonboard.dev"}
	s := scenario.Private(t, harness.StackOptions{})
	component := scenario.Component(s.Component("base", spec))
	name := s.WaitPhase(s.Namespace("shop"), harness.Active).Name
	settings := scenario.ConfigMap(name, "settings")
	uid := s.Field(settings, ".metadata.uid")
	kept := func() error {
		return errors.Join(s.HasField(settings, ".metadata.uid", uid), s.HasField(scenario.Namespace(name), ".metadata.labels.mesh", "on"))
	}
	install := func() {
		s.Kubectl("apply", "--server-side", "--force-conflicts", "-f", harness.Path("charts/nsonboard/files/crd.yaml"))
	}
	deleteWhileStopped := func() {
		s.Must(s.Server.Stop())
		s.Delete(crd)
		s.Eventually("the deletion to reach the Component", func() error { return scenario.Contains(s.Field(component, ".metadata.deletionTimestamp"), "Z") })
	}

	for _, way := range []struct {
		name   string
		delete func()
	}{
		{"while nsonboard runs", func() {
			s.Delete(crd)
			s.WaitGone(crd)
			s.PlainNamespace("meanwhile")
			install()
		}},
		{"between an uninstall and a reinstall", func() {
			deleteWhileStopped()
			s.Must(s.Server.Launch())
			s.WaitGone(crd)
			install()
		}},
		{"by force, which leaves its objects to the next one", func() {
			deleteWhileStopped()
			s.Patch(crd, "metadata: {finalizers: null}")
			s.WaitGone(crd)
			gone := time.Now()
			s.Eventually("a later timestamp", func() error {
				if time.Since(gone) < time.Second {
					return errors.New("not yet")
				}
				return nil
			})
			s.Must(s.Server.Start(s.Context()))
		}},
	} {
		t.Log(way.name)
		way.delete()
		s.WaitPart(name, component.Name, "")
		s.Must(kept())
		s.Eventually("the Component to be applied again", func() error { return s.Admin.ApplyObject(s.Context(), s.NewComponent("base", spec)) })
		s.WaitPhase(name, harness.Active)
		s.Must(kept())
	}

	lift := s.Inject(harness.Fault{Match: harness.Match{Resource: "customresourcedefinitions"}, Status: http.StatusForbidden})
	s.Delete(component)
	s.Eventually("the Component to say why it waits", func() error {
		return scenario.Contains(s.Field(component, `.status.conditions[?(@.type=="Ready")].message`), "is being deleted too")
	})
	s.Must(kept())
	lift()
	s.WaitGone(component, settings)
}
