// Package charts holds the files of the Helm chart that the nsonboard program reads too.
package charts

import (
	"embed"
	"fmt"

	"sigs.k8s.io/yaml"
)

// Files holds the webhook configurations and the admission policies, below nsonboard/files/admission.
//
//go:embed nsonboard/files/admission
var Files embed.FS

//go:embed nsonboard/Chart.yaml
var metadata []byte

// Version is that of the chart, the image and the program.
func Version() string {
	var chart struct{ Version string }
	if err := yaml.Unmarshal(metadata, &chart); err != nil {
		panic(fmt.Errorf("read Chart.yaml: %w", err)) // every run of the program would show it
	}
	return chart.Version
}
