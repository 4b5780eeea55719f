# `make help` lists the targets. The suites add theirs in charts/*.mk and test/*/*.mk.

SHELL := bash
.SHELLFLAGS := -euo pipefail -c
.DEFAULT_GOAL := help
.DELETE_ON_ERROR:

MODULE := github.com/nsonboard/nsonboard

# cli-runtime brings kustomize, whose plugins would keep the linker from dropping unused code in a build with cgo.
BUILD_TAGS := kustomize_disable_go_plugin_support

PACKAGES ?= ./...
TESTFLAGS ?= -race
# Or every program built with -race sleeps for a second before it exits.
export GORACE ?= atexit_sleep_ms=0

# Folders with a go.mod. An included file adds its own with +=, and hangs further steps
# on tools, generate, vet and lint as prerequisites.
GO_MODULES := . test/tools/etcd

include test/tools/tools.mk
-include $(filter-out test/tools/tools.mk,$(wildcard charts/*.mk test/*/*.mk))

.PHONY: help build test test-unit demo generate check-generated fmt check-fmt vet lint clean

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z0-9-]+:.*## / {printf "  %-16s %s\n", $$1, $$2}' $(MAKEFILE_LIST) | sort

build: ## Build bin/nsonboard
	go build -tags $(BUILD_TAGS) -o bin/nsonboard ./cmd/nsonboard

# Packages run one at a time because several of them start control planes.
test: tools ## Run the unit and integration tests (PACKAGES, TESTFLAGS)
	go test -count=1 -p 1 -timeout 40m $(TESTFLAGS) $(PACKAGES)

# A package is left out if one of its tests has the harness start or find a program.
needs_tools := harness/scenario"|\bStart(Stack|ControlPlane|NATS[A-Za-z]*)\(|harness\.(Tool|Binary|Build)\(
with_tests := {{if or .TestGoFiles .XTestGoFiles}}{{.Dir}}{{end}}

test-unit: ## Run the tests that need no control plane or other tool, through Go's test cache (PACKAGES)
	@folders=$$(go list -f '$(with_tests)' $(PACKAGES)); \
	go test $$(for folder in $$folders; do grep -qE '$(needs_tools)' $$folder/*_test.go || echo $$folder; done)

demo: control-plane-tools ## Onboard a namespace on a local control plane, break it and watch it heal
	go build -o bin/demo ./test/demo
	@bin/demo

generate: $(CONTROLLER_GEN) ## Regenerate the CRD, the deep copies and whatever else is derived
	$(CONTROLLER_GEN) object crd paths=./provisioner/api/... output:crd:dir=provisioner/api/v1alpha1

# Prints the id of a tree holding the work tree's files, committed or not, and leaves the index alone.
snapshot = export GIT_INDEX_FILE=$$(mktemp -u); git add -A; git write-tree; rm "$$GIT_INDEX_FILE"

check-generated: ## Fail if `make generate` or `go mod tidy` would change a file
	@before=$$($(snapshot)); \
	$(MAKE) --no-print-directory generate; \
	git diff --exit-code "$$before" "$$($(snapshot))" || { echo 'Stale generated files: commit the changes above.' >&2; exit 1; }
	for module in $(GO_MODULES); do go -C $$module mod tidy -diff; done

go_files = git ls-files -z --cached --others --exclude-standard '*.go'

fmt: ## Format the Go files
	$(go_files) | xargs -0 gofmt -s -w

check-fmt: ## Fail if a Go file is not formatted
	@unformatted=$$($(go_files) | xargs -0 gofmt -s -l); \
	[ -z "$$unformatted" ] || { printf 'Run `make fmt` for:\n%s\n' "$$unformatted" >&2; exit 1; }

vet: ## Run go vet in every module
	for module in $(GO_MODULES); do go -C $$module vet ./...; done

# The linter caches findings by content but with absolute paths. Replayed in another checkout
# they escape every exclusion, so each checkout gets a cache of its own.
lint: export GOLANGCI_LINT_CACHE := $(TOOLS)/lint-cache$(CURDIR)
lint: $(GOLANGCI_LINT) ## Run golangci-lint in every module, tests included
	for module in $(GO_MODULES); do (cd $$module && $(GOLANGCI_LINT) run --config $(CURDIR)/.golangci.yml ./...); done

clean: ## Remove what was built, but keep the tools
	rm -rf bin dist
