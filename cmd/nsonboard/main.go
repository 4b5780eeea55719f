// Command nsonboard gives every labelled namespace what a platform team has declared for it.
package main

import (
	"os"

	"sigs.k8s.io/controller-runtime/pkg/manager/signals"

	"github.com/nsonboard/nsonboard/cmd/nsonboard/internal/cli"
)

func main() {
	os.Exit(cli.Run(signals.SetupSignalHandler(), os.Args))
}
