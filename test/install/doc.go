// Package install tests what a user installs, on a control plane without pods: the chart, its
// rights and its monitoring, the ways to log in to NATS, and `go install`.
package install
