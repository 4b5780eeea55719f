//go:build prometheus

package install

import (
	"encoding/json"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/nsonboard/nsonboard/test/harness"
	"github.com/nsonboard/nsonboard/test/harness/scenario"
)

// startPrometheus scrapes the server, evaluates the chart's alerts, and returns the address of its API.
func startPrometheus(s *scenario.Scenario) (api string) {
	program, err := harness.Tool("prometheus")
	s.Must(err)
	var address string
	s.Must(harness.ReserveAddresses(s.Context(), &address))
	config := filepath.Join(s.Dir, "prometheus.yaml")
	s.Must(os.WriteFile(config, fmt.Appendf(nil, `{global: {scrape_interval: 1s, evaluation_interval: 1s}, rule_files: [%q],
  scrape_configs: [{job_name: nsonboard, static_configs: [{targets: [%q]}]}]}`, filepath.Join(chartDir, "files", "alerts.yaml"), s.Server.MetricsAddress), 0o600))
	prometheus := &harness.Process{
		Command: harness.Command{Path: program, Args: []string{"--config.file", config, "--web.listen-address", address, "--storage.tsdb.path", filepath.Join(s.Dir, "tsdb")}},
		LogFile: filepath.Join(s.Dir, "prometheus.log"),
		Ready:   harness.Answers("http://" + address + "/-/ready"),
	}
	s.Must(prometheus.Start(s.Context()))
	s.T.Cleanup(prometheus.Kill)
	return "http://" + address + "/api/v1"
}

// values returns the numbers that a query gives, and none for NaN, which a panel shows as no data.
func values(s *scenario.Scenario, api, query string) (numbers []string) {
	body, err := harness.Fetch(s.Context(), api+"/query?query="+url.QueryEscape(strings.ReplaceAll(query, "$__rate_interval", "5m")))
	s.Must(err)
	var answer struct {
		Data struct {
			Result []struct{ Value [2]json.Number }
		}
	}
	s.Must(json.Unmarshal([]byte(strings.ReplaceAll(body, `"NaN"`, "null")), &answer))
	for _, series := range answer.Data.Result {
		if number := series.Value[1].String(); number != "" {
			numbers = append(numbers, number)
		}
	}
	return numbers
}

func TestEveryPanelHasDataInPrometheus(t *testing.T) {
	s := scenario.Private(t, harness.StackOptions{EmbeddedNATS: true, NoProxy: true})
	api := startPrometheus(s)
	waitValue := func(query, want string) {
		s.Eventually(query, func() error { return scenario.Contains(fmt.Sprint(values(s, api, query)), want) })
	}
	waitValue("up", "[1]")

	component := s.Component("settings", settings)
	refused := s.PlainNamespace("refused")
	s.Deny(scenario.ConfigMap(refused, "settings"), "not today")
	s.SetLabel(scenario.Namespace(refused), harness.EnabledLabel, "true")
	s.WaitPhase(s.Namespace("shop"), harness.Active)
	_, err := s.JetStream().Publish(s.Context(), "nsonboard.work."+component+".junk", []byte("not a message"))
	s.Must(err)

	queries := dashboardQueries(t)
	for _, query := range queries {
		s.Eventually(query, func() error {
			if len(values(s, api, query)) == 0 {
				return fmt.Errorf("no data for %s", query)
			}
			return nil
		})
	}
	// The first two panels count the Active and the Failed namespaces.
	waitValue(queries[0], "[1]")
	waitValue(queries[1], "[1]")
	s.Eventually("the alert", func() error {
		pending, err := harness.Fetch(s.Context(), api+"/alerts")
		s.Must(err)
		return scenario.Contains(pending, "Component "+component+" fails in 1 namespaces", "operations.md#nsonboardnamespacesfailed")
	})
}
