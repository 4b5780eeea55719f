// Package charts holds the files of the Helm chart that the nsonboard program reads too.
package charts

import "embed"

// Files holds the webhook configurations and the admission policies, below nsonboard/files/admission.
//
//go:embed nsonboard/files/admission
var Files embed.FS
