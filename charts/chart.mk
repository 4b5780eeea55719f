CHART := charts/nsonboard
CHART_VERSION := $(shell awk '$$1 == "version:" {print $$2}' $(CHART)/Chart.yaml)
APP_VERSION := $(shell awk '$$1 == "appVersion:" {print $$2}' $(CHART)/Chart.yaml)
CHART_PACKAGE := dist/nsonboard-$(CHART_VERSION).tgz

IMAGE_ARCH ?= amd64,arm64
IMAGE_BUILDER := $(TOOLS)/bin/image
GO_MODULES += test/tools/image

# $(call build_image,PROGRAM,PACKAGE) is a command that lacks only -name and, unless it pushes, -tarball.
build_image = $(IMAGE_BUILDER) -arch $(IMAGE_ARCH) -ldflags '$(LDFLAGS)' -program $(1) -package $(2)

.PHONY: image chart generate-chart test-image-builder

image: $(IMAGE_BUILDER) ## Push the image to IMAGE, or without that write dist/nsonboard-image.tar (IMAGE_ARCH)
	$(call build_image,nsonboard,./cmd/nsonboard) \
		$(if $(IMAGE),-name '$(IMAGE)',-name localhost/nsonboard:$(APP_VERSION) -tarball dist/nsonboard-image.tar)

chart: $(HELM) ## Package the Helm chart into dist/
	$(HELM) package $(CHART) --destination dist

$(IMAGE_BUILDER): $(wildcard test/tools/image/*.go test/tools/image/go.*)
	go -C test/tools/image build -o $@ .

generate: generate-chart
generate-chart: $(CONTROLLER_GEN)
	$(CONTROLLER_GEN) crd paths=./provisioner/api/... output:stdout >$(CHART)/files/crd.yaml
	go run ./test/tools/chartgen

test-image-builder:
	go -C test/tools/image test -count=1 ./...
