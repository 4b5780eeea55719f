package offline

import (
	"cmp"
	"fmt"

	"github.com/nsonboard/nsonboard/cmd/nsonboard/internal/screen"
	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
)

// Write prints the objects as a YAML stream, or for json as a List.
func (r Result) Write(out *screen.Screen, format string) error {
	if format == "json" {
		items := []map[string]any{}
		for _, o := range r.Objects {
			items = append(items, o.Content.Object)
		}
		return out.Encode(format, map[string]any{"apiVersion": "v1", "kind": "List", "items": items})
	}
	for _, o := range r.Objects {
		out.Line("---\n%s", out.Paint(screen.Faint, "# "+o.describe()))
		if err := out.Encode("yaml", o.Content.Object); err != nil {
			return fmt.Errorf("write %s: %w", o.Ref, err)
		}
	}
	return nil
}

// describe says what the manifest alone does not.
func (o Object) describe() string {
	text := fmt.Sprintf("Component %s, namespace %s", o.Component, o.Namespace)
	switch {
	case o.Selector != nil && o.Spec.Copy != nil:
		text += "; a copy of each source that matches " + cmp.Or(o.Selector.String(), "{}")
	case o.Selector != nil:
		text += "; a patch for each that matches " + cmp.Or(o.Selector.String(), "{}")
	case o.Spec.Mode == v1alpha1.ModePatch:
		text += "; a patch"
	case o.Spec.Mode == v1alpha1.ModeCreateOnce:
		text += "; created once"
	case o.Spec.Mode == v1alpha1.ModeInitial:
		text += "; initial"
	}
	if o.Spec.Protect {
		text += "; protected"
	}
	if o.Spec.Copy != nil {
		text += "; its data comes from " + o.Copies().String()
	}
	return text
}
