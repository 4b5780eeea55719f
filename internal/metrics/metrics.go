// Package metrics declares every metric that nsonboard exports. None has a label per namespace.
package metrics

import (
	"github.com/prometheus/client_golang/prometheus"
)

const prefix = "nsonboard"

// Metrics of namespaces and Components, which only the leader sets.
var (
	Namespaces     = gauges("namespaces", "Namespaces that nsonboard serves, by phase.", "phase")
	Backlog        = gauges("backlog", "Parts that are failed or wait for their work.", "component")
	StuckParts     = gauges("stuck_parts", "Parts that the platform team may have to see to: failed, waiting, paused or expired.", "component", "why")
	ComponentReady = gauges("component_ready", "1 if the Component's Ready condition is True.", "component")
	RemovalsHeld   = gauges("removals_held", "Namespaces whose removal waits for approval.", "component")
	RolloutHalted  = gauges("rollout_halted", "1 if failures have halted the Component's rollout.", "component")

	Failures     = counters("part_failures_total", "Attempts at a part that failed.", "component", "reason")
	Redeliveries = counters("redeliveries_total", "Messages given back to JetStream for redelivery.", "component", "reason")
	Repairs      = counters("repairs_total", "Objects and patches that were put back after someone changed them.", "component")
	Terminated   = counters("messages_terminated_total", "Messages that were refused for good.", "component", "reason")

	OnboardingDuration = prometheus.NewHistogram(prometheus.HistogramOpts{
		Namespace: prefix, Name: "onboarding_duration_seconds",
		Help:    "Time from seeing a namespace opt in until it is first Active.",
		Buckets: []float64{.01, .025, .05, .1, .25, .5, 1, 2.5, 5, 10, 30, 60, 300},
	})
)

// Metrics that every replica sets.
var (
	AdmissionDuration = prometheus.NewHistogramVec(prometheus.HistogramOpts{
		Namespace: prefix, Name: "admission_duration_seconds",
		Help:    "Time in an admission handler, the publish and the hold of a pod included.",
		Buckets: []float64{.00025, .0005, .001, .0025, .005, .01, .025, .05, .1, .25, .5, 1, 2.5, 10},
	}, []string{"webhook"})

	PublishFailures = prometheus.NewCounter(prometheus.CounterOpts{
		Namespace: prefix, Name: "publish_failures_total", Help: "Publishes that JetStream did not confirm.",
	})
	NATSConnected = prometheus.NewGauge(prometheus.GaugeOpts{
		Namespace: prefix, Name: "nats_connected", Help: "1 while the connection to NATS is up.",
	})
)

// All returns the collectors to register.
func All() []prometheus.Collector {
	return []prometheus.Collector{
		Namespaces, Backlog, StuckParts, ComponentReady, RemovalsHeld, RolloutHalted, Failures, Redeliveries, Repairs, Terminated,
		OnboardingDuration, AdmissionDuration, PublishFailures, NATSConnected,
	}
}

// CertificateExpiry is in Unix seconds. It is not among All, since only a replica that serves the webhooks has one.
var CertificateExpiry = prometheus.NewGauge(prometheus.GaugeOpts{
	Namespace: prefix, Name: "certificate_expiry_timestamp_seconds", Help: "When the webhook's certificate expires.",
})

// ForgetComponent drops the series of a deleted Component.
func ForgetComponent(name string) {
	for _, vec := range []*prometheus.MetricVec{
		Backlog.MetricVec, StuckParts.MetricVec, ComponentReady.MetricVec, RemovalsHeld.MetricVec, RolloutHalted.MetricVec,
		Failures.MetricVec, Redeliveries.MetricVec, Repairs.MetricVec, Terminated.MetricVec,
	} {
		vec.DeletePartialMatch(prometheus.Labels{"component": name})
	}
}

func gauges(name, help string, labels ...string) *prometheus.GaugeVec {
	return prometheus.NewGaugeVec(prometheus.GaugeOpts{Namespace: prefix, Name: name, Help: help}, labels)
}

func counters(name, help string, labels ...string) *prometheus.CounterVec {
	return prometheus.NewCounterVec(prometheus.CounterOpts{Namespace: prefix, Name: name, Help: help}, labels)
}
