package serve

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/nsonboard/nsonboard/internal/gate"
	"github.com/nsonboard/nsonboard/internal/nsmeta"
	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
	"github.com/nsonboard/nsonboard/webhook"
)

const installTimeout = time.Minute

// install does what --install asks for, but for the webhooks' registration, which has to wait until they are served.
func (p *process) install(ctx context.Context) error {
	crd := &unstructured.Unstructured{}
	if err := yaml.Unmarshal([]byte(v1alpha1.CRD()), crd); err != nil {
		return fmt.Errorf("read the CRD: %w", err)
	}
	if err := p.apply(ctx, crd); err != nil {
		return err
	}
	if err := await(ctx, "the CRD to be served", p.checkCRD); err != nil {
		return err
	}
	// Ahead of the provisioner, which tells of them in GateGuaranteed.
	if err := p.installPolicies(ctx); err != nil {
		return err
	}
	ns := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: p.Namespace}}
	if err := p.client.Create(ctx, ns); client.IgnoreAlreadyExists(err) != nil {
		return fmt.Errorf("create Namespace %s: %w", p.Namespace, err)
	}
	return nil
}

func (p *process) checkCRD(ctx context.Context) error {
	switch err := p.client.List(ctx, &v1alpha1.ComponentList{}, client.Limit(1)); {
	case meta.IsNoMatchError(err):
		return errors.New("the cluster has no Component CRD: install the Helm chart, or give --install")
	case err != nil:
		return fmt.Errorf("list Components: %w", err)
	default:
		return nil
	}
}

// installPolicies closes no gate unless a webhook is to serve it. With one, the validating policies are part of its registration.
func (p *process) installPolicies(ctx context.Context) error {
	if p.WebhookURL != "" {
		return p.installMutatingPolicies(ctx)
	}
	policies, err := webhook.StandalonePolicies(p.webhookOptions())
	if err != nil {
		return err
	}
	return p.apply(ctx, policies...)
}

// installMutatingPolicies does nothing on a cluster that has no MutatingAdmissionPolicy.
func (p *process) installMutatingPolicies(ctx context.Context) error {
	kind := schema.GroupKind{Group: admissionregistrationv1.GroupName, Kind: "MutatingAdmissionPolicy"}
	mapping, err := p.client.RESTMapper().RESTMapping(kind)
	if meta.IsNoMatchError(err) || (err == nil && !slices.Contains(gate.PolicyVersions, mapping.Resource.Version)) {
		return nil
	}
	if err != nil {
		return fmt.Errorf("look for MutatingAdmissionPolicy: %w", err)
	}
	policies, err := webhook.MutatingPolicies(webhook.Options{Selector: p.selector}, mapping.Resource.Version)
	if err != nil {
		return err
	}
	return p.apply(ctx, policies...)
}

func (p *process) apply(ctx context.Context, objects ...client.Object) error {
	for _, object := range objects {
		name := object.GetObjectKind().GroupVersionKind().Kind + " " + object.GetName()
		content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(object)
		if err != nil {
			return fmt.Errorf("encode %s: %w", name, err)
		}
		delete(content, "status")
		wanted := client.ApplyConfigurationFromUnstructured(&unstructured.Unstructured{Object: content})
		if err := p.client.Apply(ctx, wanted, client.FieldOwner("nsonboard"), client.ForceOwnership); err != nil {
			return fmt.Errorf("apply %s: %w", name, err)
		}
	}
	return nil
}

// await polls until check passes. Its error holds check's last.
func await(ctx context.Context, what string, check func(context.Context) error) error {
	var last error
	err := wait.PollUntilContextTimeout(ctx, 50*time.Millisecond, installTimeout, true, func(ctx context.Context) (bool, error) {
		err := check(ctx)
		if ctx.Err() == nil {
			last = err
		}
		return err == nil, nil
	})
	if err != nil {
		return fmt.Errorf("wait for %s: %w", what, errors.Join(last, err))
	}
	return nil
}

// probeAdmission shows with two dry runs that the API server calls this process, which it does only a moment after it is told to.
func (p *process) probeAdmission(ctx context.Context) error {
	c, selector := p.client, p.selector
	ns := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{GenerateName: "nsonboard-probe-", Labels: selector.Example()}}
	if err := c.Create(ctx, ns, client.DryRunAll); err != nil {
		return fmt.Errorf("try a Namespace: %w", err)
	}
	if !nsmeta.Stamped(ns.Annotations) && selector.Enabled(ns.Name, ns.Labels) {
		return errors.New("a Namespace was not stamped; can the API server reach --webhook-url?")
	}
	// It has no resources, which only the webhook refuses.
	err := c.Create(ctx, &v1alpha1.Component{ObjectMeta: metav1.ObjectMeta{Name: "nsonboard-probe"}}, client.DryRunAll)
	switch {
	case err == nil:
		return errors.New("an invalid Component was not refused")
	case !apierrors.IsInvalid(err):
		return fmt.Errorf("try a Component: %w", err)
	default:
		return nil
	}
}
