package screen

import "testing"

func TestGenericReplacesWholeWords(t *testing.T) {
	for text, want := range map[string]string{
		"ml":                      "<namespace>",
		"ConfigMap ml/ml-config":  "ConfigMap <namespace>/<namespace>-config",
		"a yaml file in ml2, mlé": "a yaml file in ml2, mlé",
	} {
		if got := Generic(text, "ml"); got != want {
			t.Errorf("%q became %q, want %q", text, got, want)
		}
	}
}
