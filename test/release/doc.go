// Package release tests what `make publish` makes. `make test-release` runs it, and test/e2e installs a release.
package release
