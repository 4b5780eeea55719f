package install

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/nsonboard/nsonboard/internal/metrics"
)

var (
	metricName  = regexp.MustCompile(`nsonboard_\w+`)
	description = regexp.MustCompile(`fqName: "(\w+)".*variableLabels: \{(.*)\}\}`)
	// The labels that a query groups by or filters on.
	labelUse = regexp.MustCompile(`by \(([^)]*)\)|\{(\w+)[!=]`)
)

// exported maps each metric of the server to its labels.
func exported() map[string][]string {
	descriptions := make(chan *prometheus.Desc)
	go func() {
		defer close(descriptions)
		for _, collector := range append(metrics.All(), metrics.CertificateExpiry) {
			collector.Describe(descriptions)
		}
	}()
	labels := map[string][]string{}
	for d := range descriptions {
		found := description.FindStringSubmatch(d.String())
		labels[found[1]] = strings.Split(found[2], ",")
	}
	return labels
}

type alert struct {
	Alert, Expr string
	Annotations map[string]string
}

func alerts(t *testing.T) []alert {
	t.Helper()
	text, err := render(t, "monitoring: {alerts: {enabled: true}}").only("PrometheusRule")[0].MarshalJSON()
	must(t, err)
	var rule struct {
		Spec struct{ Groups []struct{ Rules []alert } }
	}
	must(t, yaml.Unmarshal(text, &rule))
	return rule.Spec.Groups[0].Rules
}

func dashboardQueries(t *testing.T) (queries []string) {
	t.Helper()
	configMap := decode[corev1.ConfigMap](t, render(t, "monitoring: {dashboard: {enabled: true}}").only("ConfigMap")[0])
	var dashboard struct {
		Panels []struct{ Targets []struct{ Expr string } }
	}
	must(t, yaml.Unmarshal([]byte(configMap.Data["dashboard.json"]), &dashboard))
	for _, panel := range dashboard.Panels {
		for _, target := range panel.Targets {
			queries = append(queries, target.Expr)
		}
	}
	return queries
}

func TestQueriesNameMetricsAndLabelsThatExist(t *testing.T) {
	queries := dashboardQueries(t)
	for _, rule := range alerts(t) {
		queries = append(queries, rule.Expr)
	}
	known, unused := exported(), exported()
	for _, query := range queries {
		for _, name := range metricName.FindAllString(query, -1) {
			name, histogram := strings.CutSuffix(name, "_bucket")
			labels, exists := known[name]
			if !exists {
				t.Errorf("no metric %s for: %s", name, query)
			}
			delete(unused, name)
			for _, use := range labelUse.FindAllStringSubmatch(query, -1) {
				for label := range strings.SplitSeq(use[1]+use[2], ", ") {
					if !slices.Contains(labels, label) && (!histogram || label != "le") {
						t.Errorf("%s has no label %s for: %s", name, label, query)
					}
				}
			}
		}
	}
	for name := range unused {
		t.Errorf("neither an alert nor the dashboard shows %s", name)
	}
}

func TestMetricsAreDocumentedAndNoneIsPerNamespace(t *testing.T) {
	page, known := read(t, "docs", "operations.md"), exported()
	for name, labels := range known {
		if !strings.Contains(page, "| `"+name+"` |") {
			t.Errorf("operations.md does not list %s", name)
		}
		if slices.Contains(labels, "namespace") {
			t.Errorf("%s has a series for each namespace", name)
		}
	}
	for _, name := range metricName.FindAllString(page, -1) {
		if known[name] == nil {
			t.Errorf("operations.md names %s, which does not exist", name)
		}
	}
}

func TestEachAlertHasARunbookEntry(t *testing.T) {
	var want, got []string
	for _, rule := range alerts(t) {
		want = append(want, rule.Alert)
		if link := rule.Annotations["runbook_url"]; !strings.HasSuffix(link, "/docs/operations.md#"+strings.ToLower(rule.Alert)) {
			t.Errorf("%s has the runbook_url %q", rule.Alert, link)
		}
	}
	for _, heading := range regexp.MustCompile(`(?m)^### (Nsonboard\w+)$`).FindAllStringSubmatch(read(t, "docs", "operations.md"), -1) {
		got = append(got, heading[1])
	}
	if len(want) == 0 || !slices.Equal(got, want) {
		t.Errorf("the runbook has %v, and the alerts are %v", got, want)
	}
}
