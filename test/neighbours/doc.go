// Package neighbours runs the manual's pages on backups, GitOps and migration against the real Velero, Flux and Kyverno. `make neighbours` builds those.
package neighbours
