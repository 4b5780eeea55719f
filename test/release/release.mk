# What a release is made of. .goreleaser.yaml has the command's archives, and docs/development.md the steps.

VERSION := $(shell awk '$$1 == "version:" {print $$NF}' $(CHART)/Chart.yaml)
REGISTRY ?= localhost
DOWNLOADS ?= https://$(MODULE)/releases/download/v$(VERSION)

# GoReleaser empties dist/, so what it is to pick up waits here.
STAGE := bin/stage
CHART_PACKAGE := nsonboard-$(VERSION).tgz
IMAGE_ARCHIVE := nsonboard_$(VERSION)_image.tar

IMAGE_ARCH ?= amd64,arm64
IMAGE_BUILDER := $(TOOLS)/bin/image
GO_MODULES += test/tools/image

# $(call build_image,PROGRAM,PACKAGE) is a command that lacks only -name and, unless it pushes, -tarball.
build_image = $(IMAGE_BUILDER) -arch $(IMAGE_ARCH) -program $(1) -package $(2)
nsonboard_image = $(call build_image,nsonboard,./cmd/nsonboard) -name '$(or $(IMAGE),$(REGISTRY)/nsonboard:$(VERSION))'

# $(call package_chart,FOLDER) gives the chart REGISTRY's image as its default.
package_chart = work=$$(mktemp -d); trap 'rm -r "$$work"' EXIT; cp -R $(CHART) "$$work"; \
	sed 's|repository: localhost/|repository: $(REGISTRY)/|' $(CHART)/values.yaml >"$$work/nsonboard/values.yaml"; \
	$(HELM) package "$$work/nsonboard" --destination $(1)

.PHONY: release publish image chart test-release

release: $(GORELEASER) $(SYFT) $(HELM) $(IMAGE_BUILDER) ## Fill dist/ with the command, the chart, the image, SBOMs and checksums (REGISTRY, DOWNLOADS)
	rm -rf $(STAGE)
	$(call package_chart,$(STAGE))
	$(nsonboard_image) -tarball $(STAGE)/$(IMAGE_ARCHIVE)
	cp docs/component.schema.json $(STAGE)
	PATH="$(dir $(SYFT)):$$PATH" VERSION=$(VERSION) DOWNLOADS='$(DOWNLOADS)' $(GORELEASER) release --snapshot --clean --parallelism 1 --timeout 1h
	mv $(STAGE)/* dist/krew/nsonboard.yaml dist
	rm -r $(STAGE) dist/{krew,*_*/,artifacts.json,config.yaml,metadata.json}

publish: ## Make the release, and push its image and chart to REGISTRY
	@[ '$(origin REGISTRY)' != file ] || { echo 'Say where: make publish REGISTRY=registry.example.com/platform' >&2; exit 1; }
	$(MAKE) --no-print-directory release
	$(nsonboard_image)
	$(HELM) push dist/$(CHART_PACKAGE) 'oci://$(REGISTRY)/charts' $(HELM_PUSH_FLAGS)

image: $(IMAGE_BUILDER) ## Push the image alone to IMAGE, or without that write dist/nsonboard-image.tar (IMAGE_ARCH)
	$(nsonboard_image) $(if $(IMAGE),,-tarball dist/nsonboard-image.tar)

chart: $(HELM) ## Package the Helm chart alone into dist/
	$(call package_chart,dist)

test-release: control-plane-tools $(GORELEASER) $(SYFT) $(HELM) $(CRANE) $(KREW_BIN)/kubectl-krew ## Publish a copy of the checkout to a local registry, and check every file
	@$(call link,$(HELM) $(CRANE) $(KREW_BIN)/kubectl-krew)
	go -C test/tools/image test -count=1 ./...
	go test -count=1 -timeout 1h -tags release ./test/release

$(IMAGE_BUILDER): $(wildcard test/tools/image/*.go test/tools/image/go.*)
	go -C test/tools/image build -o $@ .
