package jobs

import (
	"errors"
	"testing"

	"github.com/nsonboard/nsonboard/test/harness"
	"github.com/nsonboard/nsonboard/test/harness/scenario"
)

const starters = `
- {mode: Initial, manifest: {apiVersion: v1, kind: ConfigMap, metadata: {name: welcome}, data: {text: hello}}}
- {mode: Initial, manifest: {apiVersion: v1, kind: ConfigMap, metadata: {name: notes}, data: {text: hello}}}
- {mode: CreateOnce, manifest: {apiVersion: v1, kind: Secret, metadata: {name: db}, stringData: {password: '${random(30)}'}}}
`

func TestInitialObjectsAndGeneratedValuesOutlastRestartsEditsAndRestores(t *testing.T) {
	s := scenario.Private(t, harness.StackOptions{})
	component := s.Component("starters", configMap("settings", "version: one")+starters)
	name, other := active(s, "team"), active(s, "other")
	welcome, notes, db := scenario.ConfigMap(name, "welcome"), scenario.ConfigMap(name, "notes"), scenario.Secret(name, "db")
	password := s.Field(db, ".data.password")
	equal(s, "the length in base64", len(password), 40)
	equal(s, "two namespaces share a password", password == s.Field(scenario.Secret(other, "db"), ".data.password"), false)
	s.Delete(welcome)
	s.Patch(notes, "data: {text: mine}")
	asLeft := func(version string) {
		s.WaitField(scenario.ConfigMap(name, "settings"), ".data.version", version)
		s.WaitPhase(name, harness.Active)
		s.Must(errors.Join(s.Absent(welcome), s.HasField(notes, ".data.text", "mine"), s.HasField(db, ".data.password", password)))
	}

	s.Server.Kill()
	s.Must(s.Server.Start(s.Context()))
	s.Component("starters", "rollout: {waves: [{size: 1}]}"+configMap("settings", "version: two")+starters)
	asLeft("two")

	saved := backUpAll(s, name, scenario.ConfigMap(name, "settings"), notes, db)
	record := recordOf(s, component, name)
	s.Delete(scenario.Namespace(name))
	s.WaitGone(scenario.Namespace(name), record)
	restore(s, saved[:2]...)
	s.WaitPart(name, component, harness.Pending, "Secret", "to be restored")
	restore(s, saved[2:]...)
	asLeft("two")

	s.SetAnnotation(scenario.Namespace(name), "nsonboard.dev/restoring", "")
	s.Component("starters", configMap("settings", "version: three"))
	asLeft("three")
	offboard(s, name)
	s.Get(notes)
	equal(s, "the log has the password", len(s.Logs(password)), 0)
}

func TestAnInitialObjectCountsAsMadeOnceItWasReady(t *testing.T) {
	s := scenario.Shared(t)
	component := s.Component("setup", configMap("job", "")+"  mode: Initial\n  readyWhen: self.data.done == 'yes'")
	name, cleaned := s.Namespace("team"), s.Namespace("cleaned")
	s.WaitPart(name, component, harness.Pending, "WaitingForObject")
	s.WaitPart(cleaned, component, harness.Pending, "WaitingForObject")
	job := scenario.ConfigMap(name, "job")
	failed := s.Get(job).GetUID()

	s.Delete(job)
	s.Eventually("another try", func() error {
		again, err := s.Lookup(job)
		if err == nil && again.GetUID() == failed {
			return errors.New("it is the first")
		}
		return err
	})
	s.WaitPart(name, component, harness.Pending, "WaitingForObject")

	s.Patch(job, "data: {done: 'yes'}")
	s.WaitPhase(name, harness.Active)
	s.Delete(job)
	// As ttlSecondsAfterFinished: 0 does, before any run has looked.
	slow := s.Inject(harness.Fault{Match: harness.Match{Verbs: []string{"get"}, Resource: "configmaps", Namespace: cleaned}, Hang: true})
	s.Patch(scenario.ConfigMap(cleaned, "job"), "data: {done: 'yes'}")
	s.Delete(scenario.ConfigMap(cleaned, "job"))
	slow()
	s.WaitPhase(cleaned, harness.Active)
	s.Consistently("neither to be made again", func() error { return s.Absent(job, scenario.ConfigMap(cleaned, "job")) })
}

func TestAnObjectThatBecomesInitialIsReleased(t *testing.T) {
	s := scenario.Shared(t)
	s.Component("starter", configMap("starter", "a: b")+"  protect: true")
	starter := scenario.ConfigMap(active(s, "team"), "starter")
	s.Must(s.HasField(starter, `.metadata.labels.nsonboard\.dev/protected`, "true"))
	s.Component("starter", configMap("starter", "a: c")+"  mode: Initial")
	s.WaitField(starter, ".metadata.labels", "")
	s.Must(s.HasField(starter, ".data.a", "b"))
}
