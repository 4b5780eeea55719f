package decide

import (
	"github.com/nsonboard/nsonboard/internal/ownership"
	"github.com/nsonboard/nsonboard/internal/render"
	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
)

// A backup tool skips an object that exists, and does not try again where it is refused. So whatever we make first could cost the backup something.

const (
	// howToEndRestore is the way out of every wait for a backup.
	howToEndRestore = "remove the namespace's annotation " + v1alpha1.AnnotationRestoring
	// AwaitsRestore is why something is not changed or taken away yet.
	AwaitsRestore = "stays as it is until the restore is over. To end that, " + howToEndRestore
)

// costsBackupNothing reports whether the object holds nothing but what is rendered, and refuses no other.
func (c Case) costsBackupNothing() bool {
	spec := c.Desired.Spec
	enforced := spec.Mode != v1alpha1.ModeCreateOnce && spec.Mode != v1alpha1.ModeInitial
	return enforced && !spec.Adopt && render.IsGuardrail(c.Ref.Kind) && !render.IsLimit(c.Ref.Kind)
}

// AddOrigin works out the OriginalHash, if the part is a clone.
func (d *Desired) AddOrigin(o render.Object, part Part) (err error) {
	if part.Origin != "" && part.Origin != part.Namespace {
		o.Content = o.Content.DeepCopy()
		o.Content.SetNamespace(part.Origin)
		d.OriginalHash, err = ownership.HashOf(o)
	}
	return err
}

func (d *Desired) isHashed(hash string) bool {
	return hash == d.Hash || (hash != "" && hash == d.OriginalHash)
}
