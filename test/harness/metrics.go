package harness

import (
	"context"
	"fmt"
	"strings"

	dto "github.com/prometheus/client_model/go"
	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
	"k8s.io/apimachinery/pkg/labels"
)

// Metrics is one scrape, by the name of each family.
type Metrics map[string]*dto.MetricFamily

// Metrics scrapes the server.
func (s *Server) Metrics(ctx context.Context) (Metrics, error) {
	return Scrape(ctx, "http://"+s.MetricsAddress+"/metrics")
}

// Scrape reads Prometheus metrics from a URL.
func Scrape(ctx context.Context, url string) (Metrics, error) {
	text, err := Fetch(ctx, url)
	if err != nil {
		return nil, err
	}
	return ParseMetrics(text)
}

// ParseMetrics reads Prometheus' text format.
func ParseMetrics(text string) (Metrics, error) {
	parser := expfmt.NewTextParser(model.UTF8Validation)
	families, err := parser.TextToMetricFamilies(strings.NewReader(text))
	if err != nil {
		return nil, fmt.Errorf("parse the metrics: %w", err)
	}
	return families, nil
}

// Sum adds up the series of a family that have the given labels. A histogram counts its observations.
func (m Metrics) Sum(name string, with labels.Set) float64 {
	sum := 0.0
	for _, series := range m[name].GetMetric() {
		has := labels.Set{}
		for _, pair := range series.GetLabel() {
			has[pair.GetName()] = pair.GetValue()
		}
		if labels.SelectorFromValidatedSet(with).Matches(has) {
			sum += series.GetCounter().GetValue() + series.GetGauge().GetValue() + float64(series.GetHistogram().GetSampleCount())
		}
	}
	return sum
}
