package doctor

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	certmanager "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	certmeta "github.com/cert-manager/cert-manager/pkg/apis/meta/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// renewalGrace is how long cert-manager may take over a renewal.
const renewalGrace = 10 * time.Minute

func (e *exam) checkCertificate(ctx context.Context) error {
	if len(e.hooks.clients) == 0 {
		return nil
	}
	if e.hooks.certificate == "" {
		if e.checkBundles("Restart `nsonboard serve --install`, which writes it.") {
			e.ok("the server brings its own, not cert-manager's")
		}
		return nil
	}
	if err := certmanager.AddToScheme(e.Scheme()); err != nil {
		return err
	}
	namespace, name, _ := strings.Cut(e.hooks.certificate, "/")
	certificate := &certmanager.Certificate{}
	switch err := e.Get(ctx, client.ObjectKey{Namespace: namespace, Name: name}, certificate); {
	case meta.IsNoMatchError(err):
		e.fail("the cluster has no Certificate kind", "Install cert-manager. "+e.reinstall())
	case apierrors.IsNotFound(err):
		e.fail(e.hooks.certificate+" does not exist", e.reinstall())
	case err != nil:
		return err
	default:
		e.judgeCertificate(certificate)
	}
	return nil
}

func (e *exam) judgeCertificate(c *certmanager.Certificate) {
	ready := certmanager.CertificateCondition{Message: "cert-manager has not looked at it"}
	for _, condition := range c.Status.Conditions {
		if condition.Type == certmanager.CertificateConditionReady {
			ready = condition
		}
	}
	name, expiry := e.hooks.certificate, c.Status.NotAfter
	fix := fmt.Sprintf("See that cert-manager runs and the issuer %s is ready: `kubectl -n %s describe certificate %s`.", c.Spec.IssuerRef.Name, c.Namespace, c.Name)
	host := e.serviceHost()
	switch renewal := c.Status.RenewalTime; {
	case expiry != nil && time.Now().After(expiry.Time):
		e.fail(name+" expired at "+stamp(expiry.Time), fix)
	case ready.Status != certmeta.ConditionTrue || expiry == nil:
		e.fail(name+" is not ready: "+ready.Message, fix)
	case host != "" && !slices.Contains(c.Spec.DNSNames, host):
		e.fail(name+" is not for "+host+", the name that the API server calls", e.reinstall())
	case !e.checkBundles("See that cert-manager's cainjector runs, and that nothing else writes the webhooks' caBundle."):
	case renewal != nil && time.Since(renewal.Time) > renewalGrace:
		e.say(Warn, fmt.Sprintf("%s was due for renewal at %s, and expires at %s", name, stamp(renewal.Time), stamp(expiry.Time)), fix)
	default:
		e.ok("%s is ready, and valid until %s", name, stamp(expiry.Time))
	}
}

func stamp(t time.Time) string { return t.UTC().Format(time.RFC3339) }

func (e *exam) serviceHost() string {
	for _, config := range e.hooks.clients {
		if config.Service != nil {
			return config.Service.Name + "." + config.Service.Namespace + ".svc"
		}
	}
	return ""
}

// checkBundles passes a webhook without one only if it answers, as it may with a public authority.
func (e *exam) checkBundles(fix string) bool {
	for _, name := range slices.Sorted(maps.Keys(e.hooks.clients)) {
		if len(e.hooks.clients[name].CABundle) == 0 && (!e.answers || e.hooks.certificate != "") {
			e.fail("the webhook "+name+" has no caBundle", fix)
			return false
		}
	}
	return true
}
