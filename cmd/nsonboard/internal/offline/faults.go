package offline

import (
	"errors"
	"strings"

	"github.com/nsonboard/nsonboard/cmd/nsonboard/internal/manifests"
	"github.com/nsonboard/nsonboard/cmd/nsonboard/internal/screen"
	"github.com/nsonboard/nsonboard/internal/cause"
	"github.com/nsonboard/nsonboard/internal/nsmeta"
	"github.com/nsonboard/nsonboard/internal/render"
	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
)

// faults gathers each distinct error, with the namespaces that have it.
type faults struct {
	messages   []string
	namespaces map[string][]string
}

func (f *faults) addRenderError(c manifests.Component, ns manifests.Namespace, err error) {
	message := err.Error()
	if cause.Reason(err) == v1alpha1.ReasonInvalidParameter {
		f.add("", ns.Origin.Errorf(parameterField(c, asStored(ns.Namespace)), "Component %s: %s", c.Name, message))
		return
	}
	if _, missing := errors.AsType[*render.MissingOutputError](err); missing {
		message += "; a hook's output is given with --hook-output HOOK.KEY=VALUE"
	}
	if cause.Reason(err) == v1alpha1.ReasonSourceMissing {
		message += " in the files"
	}
	path := "spec"
	if fault, ok := errors.AsType[*render.FieldError](err); ok {
		path = fault.Path.String()
	}
	f.add(ns.Name, c.Origin.Errorf(path, "%s", message))
}

// parameterField returns the label or annotation behind the first parameter that is missing or not allowed.
func parameterField(c manifests.Component, ns nsmeta.Inputs) string {
	for _, spec := range c.Spec.Parameters {
		p, err := nsmeta.NewParameter(spec)
		if err == nil {
			_, err = nsmeta.ReadParameters([]nsmeta.Parameter{p}, ns.Labels, ns.Annotations)
		}
		if kind, key := p.Source(); err != nil {
			return "metadata." + kind + "s[" + key + "]"
		}
	}
	return "metadata"
}

func (f *faults) add(namespace string, err error) {
	if err == nil {
		return
	}
	if f.namespaces == nil {
		f.namespaces = map[string][]string{}
	}
	for message := range strings.SplitSeq(err.Error(), "\n") {
		names, known := f.namespaces[message]
		if !known {
			f.messages = append(f.messages, message)
		}
		if namespace != "" && (len(names) == 0 || names[len(names)-1] != namespace) {
			names = append(names, namespace)
		}
		f.namespaces[message] = names
	}
}

func (f *faults) err() error {
	var errs []error
	for _, message := range f.messages {
		if names := f.namespaces[message]; len(names) > 0 {
			message += " (for " + screen.Names(names, false) + ")"
		}
		errs = append(errs, errors.New(message))
	}
	return errors.Join(errs...)
}
