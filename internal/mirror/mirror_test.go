package mirror

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// probe feeds a Mirror as a reflector does. What it keeps of an object is the version.
type probe struct {
	store[string]
	t    *testing.T
	told []string
}

func newProbe(t *testing.T) *probe {
	p := &probe{t: t}
	p.Mirror = New(Config[string]{
		Trim: func(object metav1.Object) *string { return new(object.GetResourceVersion()) },
		Changed: func(c Change[string]) {
			whose := map[bool]string{true: "own", false: "foreign"}[c.Own]
			p.told = append(p.told, fmt.Sprintf("%s %s %s>%s", whose, c.Key.Name, shown(c.Old), shown(c.New)))
		},
	})
	return p
}

func shown(value *string) string {
	if value == nil {
		return "none"
	}
	return *value
}

func objectAt(name string, version int) *metav1.PartialObjectMetadata {
	return &metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{Name: name, ResourceVersion: strconv.Itoa(version)}}
}

func (p *probe) must(err error) {
	p.t.Helper()
	if err != nil {
		p.t.Fatal(err)
	}
}

func (p *probe) updated(version int) { p.must(p.Update(objectAt("a", version))) }
func (p *probe) deleted(version int) { p.must(p.Delete(objectAt("a", version))) }

// written makes a write that is stored at a version. The watch shows the others while it is in flight.
func (p *probe) written(version int, meanwhile ...int) {
	p.must(p.Write(Key{Name: "a"}, func() (metav1.Object, error) {
		for _, other := range meanwhile {
			p.updated(other)
		}
		return objectAt("a", version), nil
	}))
}

// relisted lists the objects as of version 5. Meanwhile runs once the list has begun.
func (p *probe) relisted(meanwhile func(), objects ...*metav1.PartialObjectMetadata) {
	p.cfg.Source.List = func(context.Context, metav1.ListOptions) (runtime.Object, error) {
		meanwhile()
		page := &metav1.PartialObjectMetadataList{}
		for _, object := range objects {
			page.Items = append(page.Items, *object)
		}
		return page, nil
	}
	_, err := p.list(p.t.Context(), metav1.ListOptions{})
	p.must(err)
	p.must(p.Replace(nil, strconv.Itoa(5)))
}

type story struct {
	play func(*probe)
	// kept is the version of the object a at the end.
	kept string
	told []string
}

// playAll begins each story with the object a at version 1.
func playAll(t *testing.T, stories map[string]story) {
	for title, c := range stories {
		t.Run(title, func(t *testing.T) {
			p := newProbe(t)
			p.updated(1)
			p.told = nil
			c.play(p)
			if kept := shown(p.Get(Key{Name: "a"})); kept != c.kept || !slices.Equal(p.told, c.told) {
				t.Errorf("it keeps %s and told %q, want %s and %q", kept, p.told, c.kept, c.told)
			}
		})
	}
}

func TestAMirrorReadsItsOwnWritesAndNeverGoesBack(t *testing.T) {
	playAll(t, map[string]story{
		"a write ahead of the watch": {func(p *probe) { p.written(3) }, "3", []string{"own a 1>3"}},
		"a removal ahead of the watch": {
			func(p *probe) { p.must(p.Remove(Key{Name: "a"}, func() error { return nil })) }, "none", []string{"own a 1>none"},
		},
		"an older event":    {func(p *probe) { p.written(3); p.updated(2) }, "3", []string{"own a 1>3"}},
		"an older deletion": {func(p *probe) { p.written(3); p.deleted(2) }, "3", []string{"own a 1>3"}},
		"a newer event":     {func(p *probe) { p.written(3); p.updated(4) }, "4", []string{"own a 1>3", "foreign a 3>4"}},
		"a deletion that carries the last version": {func(p *probe) { p.deleted(1) }, "none", []string{"foreign a 1>none"}},
		"an answer that comes after the deletion":  {func(p *probe) { p.deleted(3); p.written(2) }, "none", []string{"foreign a 1>none"}},
	})
}

func TestAMirrorTellsAnEchoFromAForeignChange(t *testing.T) {
	refusedWrite := func(p *probe) {
		refusal := errors.New("conflict")
		err := p.Write(Key{Name: "a"}, func() (metav1.Object, error) { p.updated(2); return nil, refusal })
		if !errors.Is(err, refusal) {
			p.t.Errorf("Write returned %v, want %v", err, refusal)
		}
	}
	// An event that meets a write is told as our own at once, and again if it turns out not to be.
	playAll(t, map[string]story{
		"an echo after the answer":        {func(p *probe) { p.written(2); p.updated(2) }, "2", []string{"own a 1>2"}},
		"an echo before the answer":       {func(p *probe) { p.written(2, 2) }, "2", []string{"own a 1>2"}},
		"a change on top of the write":    {func(p *probe) { p.written(2, 2, 3) }, "3", []string{"own a 1>2", "own a 2>3", "foreign a 2>3"}},
		"a change during a refused write": {refusedWrite, "2", []string{"own a 1>2", "foreign a 1>2"}},
	})
}

func TestARelistDropsWhatIsGone(t *testing.T) {
	idle := func() {}
	playAll(t, map[string]story{
		"gone":                      {func(p *probe) { p.relisted(idle, objectAt("b", 4)) }, "none", []string{"foreign b none>4", "foreign a 1>none"}},
		"unchanged":                 {func(p *probe) { p.relisted(idle, objectAt("a", 1)) }, "1", nil},
		"changed":                   {func(p *probe) { p.relisted(idle, objectAt("a", 4)) }, "4", []string{"foreign a 1>4"}},
		"written after the list":    {func(p *probe) { p.relisted(func() { p.written(6) }) }, "6", []string{"own a 1>6"}},
		"listed older than written": {func(p *probe) { p.relisted(func() { p.written(6) }, objectAt("a", 1)) }, "6", []string{"own a 1>6"}},
		"written and then deleted":  {func(p *probe) { p.relisted(func() { p.written(4) }) }, "none", []string{"own a 1>4", "foreign a 4>none"}},
	})
}
