// Package compat upgrades a cluster from the release's binary. `make compat` builds that, and runs the tests.
package compat
