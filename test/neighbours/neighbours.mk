# The real Velero, Flux and Kyverno, built from their Go modules.

version_in = $(shell awk '$$1 == "$(2)" {print substr($$2, 2)}' test/tools/$(1)/go.mod)
VELERO := $(TOOLS)/velero-$(call version_in,velero,github.com/vmware-tanzu/velero)
FLUX := $(TOOLS)/kustomize-controller-$(call version_in,flux,github.com/fluxcd/kustomize-controller)
KYVERNO := $(TOOLS)/kyverno-$(call version_in,kyverno,github.com/kyverno/kyverno)
# The other two modules have no code of ours.
GO_MODULES += test/tools/velero

.PHONY: neighbours

neighbours: export TEST_TOOLS_PATH := $(TEST_TOOLS_PATH):$(VELERO)/bin:$(VELERO)/plugins:$(FLUX)/bin:$(KYVERNO)/bin
neighbours: tools $(VELERO)/bin/velero $(VELERO)/plugins/velero-plugin-folder $(FLUX)/bin/kustomize-controller $(KYVERNO)/bin/kyverno ## Run the manual against Velero, Flux and Kyverno (TESTFLAGS)
	go test -count=1 -timeout 30m -tags neighbours ./test/neighbours $(TESTFLAGS)

# Velero has no flag for a second metrics server, which would listen on every address.
$(VELERO)/bin/velero:
	go -C test/tools/velero build -ldflags '-X sigs.k8s.io/controller-runtime/pkg/metrics/server.DefaultBindAddress=0' -o $@ tool

$(VELERO)/plugins/velero-plugin-folder: test/tools/velero/main.go
	go -C test/tools/velero build -o $@ .

$(FLUX)/bin/kustomize-controller:
	go -C test/tools/flux build -o $@ tool
	install -m 644 "$$(go -C test/tools/flux list -m -f '{{.Dir}}' github.com/fluxcd/kustomize-controller)"/config/crd/bases/*.yaml $(@D)/../crd.yaml

$(KYVERNO)/bin/kyverno:
	go -C test/tools/kyverno build -o $(@D)/ tool
	cat "$$(go -C test/tools/kyverno list -m -f '{{.Dir}}' github.com/kyverno/kyverno)"/config/crds/*/*.yaml > $(@D)/../crds.yaml
