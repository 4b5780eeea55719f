// Package doctor checks an installation through the API server alone, and changes nothing.
package doctor

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/nsonboard/nsonboard/cmd/nsonboard/internal/cluster"
	"github.com/nsonboard/nsonboard/cmd/nsonboard/internal/screen"
	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
)

// Verdict is how a check came out.
type Verdict string

// The verdicts. Unknown is for what cannot be seen from here.
const (
	OK      Verdict = "ok"
	Warn    Verdict = "warn"
	Fail    Verdict = "fail"
	Unknown Verdict = "unknown"
)

// Check is one finding.
type Check struct {
	Name    string  `json:"name"`
	Verdict Verdict `json:"verdict"`
	Message string  `json:"message"`
	Fix     string  `json:"fix,omitempty"`
}

// Report is the output of `nsonboard doctor`.
type Report struct {
	Checks []Check `json:"checks"`
}

// Failed reports whether a check has.
func (r *Report) Failed() bool {
	return slices.ContainsFunc(r.Checks, func(c Check) bool { return c.Verdict == Fail })
}

// exam is one run. Each check may build on those before it.
type exam struct {
	*cluster.Cluster
	Report
	server     cluster.Server
	components []v1alpha1.Component
	hooks      registration
	// answers is set if a webhook has answered, and leads if something is known to provision.
	answers, leads bool
	// name is that of the check under way.
	name string
}

// Examine runs every check. ServerNamespace may be empty.
func Examine(ctx context.Context, c *cluster.Cluster, serverNamespace string) (*Report, error) {
	e := &exam{Cluster: c, name: "CRD"}
	var err error
	if e.components, err = c.Components(ctx); errors.Is(err, cluster.ErrNoCRD) {
		e.fail("the cluster has no Component CRD", "Install the Helm chart, or run `nsonboard serve --install`.")
		return &e.Report, nil
	} else if err != nil {
		return nil, err
	}
	if e.server, err = c.FindServer(ctx, serverNamespace); err != nil {
		return nil, err
	}
	for _, check := range []struct {
		name string
		run  func(context.Context) error
	}{
		{"CRD", e.checkCRD}, {"Registration", e.checkRegistration}, {"Webhooks", e.checkWebhooks}, {"Certificate", e.checkCertificate},
		{"Server", e.checkServer}, {"Version", e.checkVersion}, {"NATS", e.checkQueue},
	} {
		if err := e.run(ctx, check.name, check.run); err != nil {
			return nil, err
		}
	}
	for i := range e.components {
		component := &e.components[i]
		if err := e.run(ctx, "Component "+component.Name, func(ctx context.Context) error { return e.checkComponent(ctx, component) }); err != nil {
			return nil, err
		}
	}
	return &e.Report, nil
}

// run goes on past what the user may not see.
func (e *exam) run(ctx context.Context, name string, check func(context.Context) error) error {
	e.name = name
	switch err := check(ctx); {
	case apierrors.IsForbidden(err):
		e.say(Unknown, err.Error(), "Run doctor as someone who has that right.")
	case err != nil:
		return fmt.Errorf("check %s: %w", name, err)
	}
	return nil
}

func (e *exam) say(verdict Verdict, message, fix string) {
	e.Checks = append(e.Checks, Check{Name: e.name, Verdict: verdict, Message: screen.Plain(message), Fix: fix})
}

func (e *exam) ok(format string, args ...any) { e.say(OK, fmt.Sprintf(format, args...), "") }

func (e *exam) fail(message, fix string) { e.say(Fail, message, fix) }

// reinstall says how to put back what the installation lacks.
func (e *exam) reinstall() string {
	if e.server.Deployment != nil {
		return "Run `helm upgrade` with the chart of this version."
	}
	return "Install the Helm chart, or run `nsonboard serve --install --webhook-url https://HOST:PORT`."
}

func (e *exam) seeLogs() string {
	if e.server.Deployment != nil {
		return fmt.Sprintf("See `kubectl -n %[1]s get pods` and `kubectl -n %[1]s logs deployment/nsonboard`.", e.server.Namespace)
	}
	return "See that `nsonboard serve` runs, and read its log."
}

// Write prints a line for each check, and under it the fix.
func (r *Report) Write(out *screen.Screen) {
	tones := map[Verdict]screen.Tone{OK: screen.Good, Warn: screen.Warning, Fail: screen.Bad, Unknown: screen.Faint}
	const indent = "         "
	for _, c := range r.Checks {
		out.Line("%s%s%s: %s", out.Paint(tones[c.Verdict], string(c.Verdict)), indent[len(c.Verdict):], c.Name, c.Message)
		if c.Fix != "" {
			out.Line("%sFix: %s", indent, strings.ReplaceAll(c.Fix, "\n", "\n"+indent+"  "))
		}
	}
}
