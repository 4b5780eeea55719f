package check

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
)

const (
	// LevelAnnotation is on each tenant's namespace from its birth, with the value OwnLevel. Pull patches it.
	LevelAnnotation = "chaos.test/level"
	// OwnLevel must return when the patch is taken back.
	OwnLevel = "tenant"

	patchedLevel = "platform"
)

// levelDiffers says how a namespace falls short of having the patch, or of having its own value back.
func levelDiffers(ns *corev1.Namespace, patched bool) string {
	want := OwnLevel
	if patched {
		want = patchedLevel
	}
	if got := ns.Annotations[LevelAnnotation]; got != want {
		return fmt.Sprintf("the level of %s is %q, not %q", ns.Name, got, want)
	}
	return ""
}
