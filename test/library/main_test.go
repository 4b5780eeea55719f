// Package library tests package provisioner and the protocol beneath it, against a
// real nsonboard: in this process, as the example's processes, and with the NATS CLI.
package library

import (
	"testing"

	"github.com/nsonboard/nsonboard/test/harness/scenario"
)

func TestMain(m *testing.M) { scenario.Main(m) }
