# Pinned tools. Each version has its own folder under .tools, so several can stand side by side.

KUBERNETES_VERSION ?= 1.34.3
NATS_VERSION ?= $(shell awk '$$1 == "github.com/nats-io/nats-server/v2" {print substr($$2, 2)}' go.mod)
ETCD_VERSION := $(shell awk '/go.etcd.io\/etcd\/server\/v3 / {print substr($$NF, 2)}' test/tools/etcd/go.mod)
NATS_CLI_VERSION := 0.5.0
CONTROLLER_GEN_VERSION := 0.23.0
GOLANGCI_LINT_VERSION := 2.12.2
HELM_VERSION := 4.2.0
GORELEASER_VERSION := 2.11.2
SYFT_VERSION := 1.44.0
CRANE_VERSION := 0.21.6
KREW_VERSION := 0.5.0
export SETUP_ENVTEST_VERSION := 0.25.3

TOOLS := $(CURDIR)/.tools
INSTALL_TOOL := test/tools/install.sh

# KUBEBUILDER_ASSETS may hold any version, so its links are made anew each time.
KUBERNETES_BIN := $(TOOLS)/kubernetes-$(if $(KUBEBUILDER_ASSETS),assets,$(KUBERNETES_VERSION))/bin
KUBERNETES := $(KUBERNETES_BIN)/kube-controller-manager
ifdef KUBEBUILDER_ASSETS
.PHONY: $(KUBERNETES)
endif
ETCD := $(TOOLS)/etcd-$(ETCD_VERSION)/bin/etcd
NATS_SERVER := $(TOOLS)/nats-server-$(NATS_VERSION)/bin/nats-server
NATS_CLI := $(TOOLS)/nats-$(NATS_CLI_VERSION)/bin/nats
CONTROLLER_GEN := $(TOOLS)/controller-gen-$(CONTROLLER_GEN_VERSION)/bin/controller-gen
GOLANGCI_LINT := $(TOOLS)/golangci-lint-$(GOLANGCI_LINT_VERSION)/bin/golangci-lint
HELM := $(TOOLS)/helm-$(HELM_VERSION)/bin/helm
GORELEASER := $(TOOLS)/goreleaser-$(GORELEASER_VERSION)/bin/goreleaser
SYFT := $(TOOLS)/syft-$(SYFT_VERSION)/bin/syft
CRANE := $(TOOLS)/crane-$(CRANE_VERSION)/bin/crane
KREW_BIN := $(TOOLS)/krew-$(KREW_VERSION)/bin

# The harness looks here first, and then in .tools/bin.
export TEST_TOOLS_PATH := $(KUBERNETES_BIN):$(dir $(NATS_SERVER))

# link points .tools/bin at programs, for use without make. A version chosen for one run
# does not replace a link that is already there.
chosen := $(filter-out file,$(origin KUBERNETES_VERSION) $(origin NATS_VERSION))
link = mkdir -p $(TOOLS)/bin; for program in $(patsubst $(TOOLS)/%,../%,$(1)); do \
	name=$(TOOLS)/bin/$$(basename "$$program"); \
	[ "$$name" -ef "$(TOOLS)/bin/$$program" ] $(if $(chosen),|| [ -e "$$name" ]) || ln -sf "$$program" "$$name"; done

.PHONY: tools control-plane-tools

tools: control-plane-tools $(NATS_SERVER) $(HELM) ## Install what the tests run (KUBERNETES_VERSION, KUBERNETES_FROM_SOURCE, NATS_VERSION)
	@$(call link,$(NATS_SERVER) $(HELM))

control-plane-tools: $(KUBERNETES) $(ETCD) $(NATS_CLI)
	@$(call link,$^ $(KUBERNETES_BIN)/kube-apiserver $(KUBERNETES_BIN)/kubectl)

$(KUBERNETES):
	$(INSTALL_TOOL) kubernetes $(@D) $(KUBERNETES_VERSION)

$(ETCD):
	go -C test/tools/etcd build -o $@ .

$(NATS_SERVER):
	$(INSTALL_TOOL) go $(@D) $(NATS_VERSION) github.com/nats-io/nats-server/v2

$(NATS_CLI):
	$(INSTALL_TOOL) go $(@D) $(NATS_CLI_VERSION) github.com/nats-io/natscli/nats

$(CONTROLLER_GEN):
	$(INSTALL_TOOL) go $(@D) $(CONTROLLER_GEN_VERSION) sigs.k8s.io/controller-tools/cmd/controller-gen

$(GOLANGCI_LINT):
	$(INSTALL_TOOL) conda-or-go $(@D) $(GOLANGCI_LINT_VERSION) golangci-lint github.com/golangci/golangci-lint/v2/cmd/golangci-lint

$(HELM):
	$(INSTALL_TOOL) conda-or-go $(@D) $(HELM_VERSION) kubernetes-helm helm.sh/helm/v4/cmd/helm

$(GORELEASER):
	$(INSTALL_TOOL) conda-or-go $(@D) $(GORELEASER_VERSION) goreleaser github.com/goreleaser/goreleaser/v2

$(SYFT):
	$(INSTALL_TOOL) conda-or-go $(@D) $(SYFT_VERSION) syft github.com/anchore/syft/cmd/syft

$(CRANE):
	$(INSTALL_TOOL) conda-or-go $(@D) $(CRANE_VERSION) crane github.com/google/go-containerregistry/cmd/crane

# conda-forge names it kubectl-krew, and Go krew.
$(KREW_BIN)/kubectl-krew:
	$(INSTALL_TOOL) conda-or-go $(@D) $(KREW_VERSION) kubectl-krew sigs.k8s.io/krew/cmd/krew
	[ -e $@ ] || mv $(@D)/krew $@
