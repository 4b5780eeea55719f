// Package neighbours runs the manual's pages on backups and GitOps against the real Velero and Flux. `make neighbours` builds those.
package neighbours
