// Package e2e tests the packaged chart and the real image on a cluster with pods and
// cert-manager. Its tests have the build tag e2e, and `make e2e` runs them.
package e2e
