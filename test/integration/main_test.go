// Package integration tests the built binary from outside, one behaviour a file.
package integration

import (
	"testing"

	"github.com/nsonboard/nsonboard/test/harness/scenario"
)

func TestMain(m *testing.M) { scenario.Main(m) }
