package webhook

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"reflect"
	"slices"
	"time"

	admissionv1 "k8s.io/api/admission/v1"
	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/pager"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/nsonboard/nsonboard/internal/gate"
	"github.com/nsonboard/nsonboard/internal/nsmeta"
	"github.com/nsonboard/nsonboard/internal/removals"
	"github.com/nsonboard/nsonboard/internal/render"
	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
)

// componentValidator refuses a Component that could not work, or that its author may not write or delete.
type componentValidator struct {
	Options
	catalog *catalog
	kube    kubernetes.Interface
}

func (v *componentValidator) Handle(ctx context.Context, request admission.Request) admission.Response {
	var asked, old v1alpha1.Component
	for into, raw := range map[*v1alpha1.Component][]byte{&asked: request.Object.Raw, &old: request.OldObject.Raw} {
		if len(raw) == 0 {
			continue
		}
		if err := json.Unmarshal(raw, into); err != nil {
			return admission.Errored(http.StatusBadRequest, fmt.Errorf("read Component %s: %w", request.Name, err))
		}
	}
	var response admission.Response
	var err error
	if request.Operation == admissionv1.Delete {
		response, err = v.checkDeletion(ctx, &old)
	} else {
		response, err = v.checkSpec(ctx, request, &asked, &old)
	}
	if err != nil {
		return admission.Errored(http.StatusServiceUnavailable, err)
	}
	return response
}

func (v *componentValidator) checkSpec(ctx context.Context, request admission.Request, asked, old *v1alpha1.Component) (admission.Response, error) {
	checked, errs := render.Check(asked)
	if len(errs) > 0 {
		return invalid(asked.Name, errs), nil
	}
	others, err := v.catalog.current(ctx)
	if err != nil {
		return admission.Response{}, err
	}
	// The old account counts too: whoever edits the spec decides what is removed with its rights.
	accountErrs, err := v.checkAccounts(ctx, request.UserInfo, asked.Spec.ServiceAccountRef, old.Spec.ServiceAccountRef)
	if err != nil {
		return admission.Response{}, err
	}
	if errs = slices.Concat(render.CheckAmong(checked, others), accountErrs); len(errs) > 0 {
		return invalid(asked.Name, errs), nil
	}

	var warnings []string
	for _, warning := range checked.Warnings() {
		warnings = append(warnings, warning.String())
	}
	if missing := nsmeta.MissingDependencies(&asked.Spec, others); missing != nil { // it may be next in the same kubectl apply
		warnings = append(warnings, missing.Error()+", so every part waits until it does")
	}
	if asked.Spec.HoldPods && !v.FailClosed {
		installed, err := gate.PolicyInstalled(ctx, v.kube.Discovery().RESTClient())
		if err != nil {
			return admission.Response{}, err
		}
		if !installed {
			warnings = append(warnings, "spec.holdPods: "+gate.Warning)
		}
	}
	if request.Operation == admissionv1.Update && (!reflect.DeepEqual(asked.Spec.NamespaceSelector, old.Spec.NamespaceSelector) || asked.Spec.Match != old.Spec.Match) {
		losing, served, err := v.heldByGuard(ctx, asked, checked.Selects)
		if err != nil {
			return admission.Response{}, err
		}
		if losing > 0 {
			warnings = append(warnings, fmt.Sprintf("%d of %d namespaces would lose this Component's objects. Unless another Component takes them over, the removal guard holds that. To go on, %s; to undo, revert the selector",
				losing, served, removals.HowToApprove(asked.Name)))
		}
	}
	return admission.Allowed("").WithWarnings(warnings...), nil
}

// invalid answers as the API server does, so that kubectl lists each field's path and cause.
func invalid(name string, errs field.ErrorList) admission.Response {
	status := apierrors.NewInvalid(v1alpha1.GroupVersion.WithKind("Component").GroupKind(), name, errs).ErrStatus
	return admission.Response{AdmissionResponse: admissionv1.AdmissionResponse{Result: &status}}
}

func (v *componentValidator) checkAccounts(ctx context.Context, user authenticationv1.UserInfo, accounts ...*v1alpha1.ServiceAccountRef) (field.ErrorList, error) {
	for _, account := range accounts {
		if account == nil {
			continue
		}
		allowed, err := may(ctx, v.kube, user, authorizationv1.ResourceAttributes{
			Verb: "impersonate", Resource: "serviceaccounts", Namespace: account.Namespace, Name: account.Name,
		})
		if err != nil {
			return nil, err
		}
		if !allowed {
			return field.ErrorList{field.Forbidden(field.NewPath("spec", "serviceAccountRef"),
				fmt.Sprintf("%s may not impersonate ServiceAccount %s/%s", user.Username, account.Namespace, account.Name))}, nil
		}
	}
	return nil, nil
}

func (v *componentValidator) checkDeletion(ctx context.Context, c *v1alpha1.Component) (admission.Response, error) {
	if c.DeletionTimestamp != nil {
		return admission.Allowed(""), nil
	}
	losing, _, err := v.heldByGuard(ctx, c, func(nsmeta.Inputs) bool { return false })
	warnings := v.catalog.dependents(c.Name)
	if err != nil || losing == 0 {
		return admission.Allowed("").WithWarnings(warnings...), err
	}
	advice := "To go on, " + removals.HowToApprove(c.Name)
	if c.Spec.External { // which has no heir
		return admission.Denied(fmt.Sprintf("deleting Component %s would remove it from %d namespaces. %s; to tell no subscriber, set spec.removalPolicy to Orphan", c.Name, losing, advice)), nil
	}
	// Only a run can tell what would be deleted, and an heir may be next in the same kubectl apply.
	return admission.Allowed("").WithWarnings(append(warnings, fmt.Sprintf(
		"Component %s serves %d namespaces. Unless another Component takes its objects over, the removal guard holds the deletion. %s. To keep them, %s",
		c.Name, losing, advice, removals.HowToKeep))...), nil
}

// heldByGuard returns how many namespaces would wait for approval, if only some keep the Component, and of how many.
func (v *componentValidator) heldByGuard(ctx context.Context, c *v1alpha1.Component, keeps func(nsmeta.Inputs) bool) (held, served int, err error) {
	forecast := removals.NewForecast(c)
	pages := pager.New(func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		return v.kube.CoreV1().Namespaces().List(ctx, options)
	})
	pages.PageBufferSize = 1
	if err := pages.EachListItem(ctx, metav1.ListOptions{LabelSelector: v1alpha1.LabelPhase}, func(item runtime.Object) error {
		if ns, ok := item.(*corev1.Namespace); ok {
			forecast.Add(ns, !keeps(nsmeta.InputsOf(ns)))
		}
		return nil
	}); err != nil {
		return 0, 0, fmt.Errorf("count the namespaces of Component %s: %w", c.Name, err)
	}
	held, served = forecast.Held(time.Now())
	return held, served, nil
}
