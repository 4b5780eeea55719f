package core

import "github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"

// Deletion tells why a Component is being deleted. The zero value means that someone has asked for it.
type Deletion struct {
	// WithCRD means that it only goes along with its definition, as in an uninstall. Then it takes nothing away.
	WithCRD bool
	// Err means that nobody knows yet, so that nothing may be taken away either.
	Err error
}

func (d Deletion) asked() bool { return !d.WithCRD && d.Err == nil }

// DeletionChecked tells of a later look at why a Component is being deleted.
type DeletionChecked struct {
	Object *v1alpha1.Component
	Deletion
}

func (e DeletionChecked) apply(s *State) {
	c := s.components[e.Object.Name]
	if c == nil || c.object.UID != e.Object.UID || c.deletion.WithCRD || (e.Err != nil && c.deletion.Err == nil) {
		return
	}
	before := c.deletion
	if c.deletion = e.Deletion; before.asked() != e.asked() {
		s.reconcileAll()
	}
}
