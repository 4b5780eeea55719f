package doctor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	certmanager "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nsonboard/nsonboard/cmd/nsonboard/internal/cluster"
	"github.com/nsonboard/nsonboard/cmd/nsonboard/internal/screen"
	"github.com/nsonboard/nsonboard/internal/nsmeta"
	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
	"github.com/nsonboard/nsonboard/webhook"
)

// registration is what the API server was told of the webhooks.
type registration struct {
	clients map[string]admissionv1.WebhookClientConfig
	// optIn chooses the namespaces that are stamped.
	optIn *metav1.LabelSelector
	// certificate is the namespace/name from which cert-manager injects the CA.
	certificate string
	// missing holds the kind and name of each object that the cluster lacks.
	missing []string
	// read is set once the configurations are.
	read bool
}

func (r *registration) add(object client.Object) {
	switch configuration := object.(type) {
	case *admissionv1.MutatingWebhookConfiguration:
		for _, hook := range configuration.Webhooks {
			if r.clients[hook.Name] = hook.ClientConfig; strings.HasPrefix(hook.Name, "namespaces.") {
				r.optIn = hook.ObjectSelector
			}
		}
	case *admissionv1.ValidatingWebhookConfiguration:
		for _, hook := range configuration.Webhooks {
			r.clients[hook.Name] = hook.ClientConfig
		}
	}
	r.certificate = cmp.Or(r.certificate, object.GetAnnotations()[certmanager.WantInjectAnnotation])
}

// checkRegistration holds the cluster to the objects that this version would register.
func (e *exam) checkRegistration(ctx context.Context) error {
	wanted := registration{clients: map[string]admissionv1.WebhookClientConfig{}}
	e.hooks.clients = maps.Clone(wanted.clients)
	objects, err := webhook.Registration(webhook.Options{}, "", nil)
	if err != nil {
		return err
	}
	for _, object := range objects {
		wanted.add(object)
		kind := object.GetObjectKind().GroupVersionKind()
		empty, err := e.Scheme().New(kind)
		stored, ok := empty.(client.Object)
		if !ok {
			return fmt.Errorf("make a %s: %w", kind.Kind, err)
		}
		if err := e.Get(ctx, client.ObjectKeyFromObject(object), stored); apierrors.IsNotFound(err) {
			e.hooks.missing = append(e.hooks.missing, kind.Kind+" "+object.GetName())
		} else if err != nil {
			return err
		}
		e.hooks.add(stored)
	}
	e.hooks.read = true
	for _, name := range slices.Sorted(maps.Keys(wanted.clients)) {
		if _, present := e.hooks.clients[name]; !present && len(e.hooks.missing) == 0 {
			e.hooks.missing = append(e.hooks.missing, "the webhook "+name)
		}
	}
	if len(e.hooks.missing) > 0 {
		e.fail("missing: "+strings.Join(e.hooks.missing, ", "), e.reinstall())
		return nil
	}
	e.ok("%s and the admission policies are registered", screen.Count(len(e.hooks.clients), "webhook"))
	return nil
}

// checkWebhooks has the API server call them, with two dry runs.
func (e *exam) checkWebhooks(ctx context.Context) error {
	if e.hooks.read && (len(e.hooks.clients) == 0 || e.hooks.optIn == nil) {
		return nil
	}
	var err error
	// After `helm install --wait`, the Service takes a moment longer than its pod.
	if err := cluster.Await(ctx, patience, func() (bool, error) {
		err = e.ProbeWebhook(ctx)
		return !apierrors.IsInternalError(err), nil
	}); err != nil {
		return err
	}
	_, answered := errors.AsType[*apierrors.StatusError](err)
	switch {
	case err == nil:
		e.fail("an invalid Component would be admitted", e.reinstall())
		return nil
	case !answered || apierrors.IsForbidden(err):
		return err
	case !apierrors.IsInvalid(err):
		e.fail("the API server cannot call them: "+err.Error(), e.reachFix(err))
		return nil
	}
	e.answers = true

	selector, err := e.Selector(ctx)
	if err != nil {
		return err
	}
	ns := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{GenerateName: "nsonboard-doctor-", Labels: selector.Example()}}
	if err := e.Create(ctx, ns, client.DryRunAll); err != nil {
		e.say(Unknown, "they answer for Components, but the dry run of a Namespace was refused: "+err.Error(), "")
	} else if !nsmeta.Stamped(ns.Annotations) && selector.Enabled(ns.Name, ns.Labels) {
		e.fail("a new namespace would not be stamped", "Give the webhook namespaces.nsonboard.dev the server's address and selector. "+e.reinstall())
	} else {
		e.ok("the API server reaches them, and they answer")
	}
	return nil
}

// checkPolicies says what a missing policy means for a Component that counts on it.
func (e *exam) checkPolicies(c *v1alpha1.Component) {
	lacks := func(policy string) bool {
		return slices.ContainsFunc(e.hooks.missing, func(object string) bool { return strings.HasSuffix(object, " "+policy) })
	}
	if lacks("nsonboard-restricted") && slices.ContainsFunc(c.Spec.Parameters, func(p v1alpha1.Parameter) bool { return p.Restricted }) {
		e.fail("anyone can set its restricted parameters, as the admission policy nsonboard-restricted is not in force", e.reinstall())
	}
	if lacks("nsonboard-protect") && slices.ContainsFunc(c.Spec.Resources, func(r v1alpha1.Resource) bool { return r.Protect }) {
		e.fail("tenants can change its protected objects, as the admission policy nsonboard-protect is not in force", e.reinstall())
	}
}

func (e *exam) reachFix(err error) string {
	switch text := err.Error(); {
	case strings.Contains(text, "x509") || strings.Contains(text, "certificate"):
		return "The webhooks' caBundle does not vouch for the server's certificate. With the chart, see that cert-manager's cainjector runs; otherwise restart `nsonboard serve --install`."
	case strings.Contains(text, "deadline exceeded") || strings.Contains(text, "i/o timeout") || strings.Contains(text, "Timeout exceeded"):
		return "Let the API server through to the webhook port: a firewall or a NetworkPolicy may drop it. " + e.seeLogs()
	default:
		return e.seeLogs()
	}
}
