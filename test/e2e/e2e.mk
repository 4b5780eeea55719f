# With E2E_KUBECONFIG the tests use that cluster, which must run cert-manager and no nsonboard,
# and the images are pushed to E2E_REGISTRY, a prefix that its nodes can pull from.

E2E := $(CURDIR)/bin/e2e
NODE_TOOLS := $(TOOLS)/node-$(KUBERNETES_VERSION)
CERT_MANAGER := $(TOOLS)/bin/certmanager
GO_MODULES += test/tools/certmanager

e2e_images := nsonboard=./cmd/nsonboard workload=./test/e2e/workload nats-server=github.com/nats-io/nats-server/v2
e2e_test = env TEST_BINARY=$(CURDIR)/bin/nsonboard $(E2E)/e2e.test -test.v -test.timeout 30m -chart $(CURDIR)/dist/$(CHART_PACKAGE)

.PHONY: e2e e2e-build test-monitoring

e2e: e2e-build ## Test the packaged chart and the image with real pods (as root, or with E2E_KUBECONFIG)

e2e-build: tools build release
	go test -c -tags e2e -o $(E2E)/e2e.test ./test/e2e

ifdef E2E_KUBECONFIG
# A new tag each time, or a node would keep the last run's image.
e2e_tag := e2e-$(shell date +%s)
e2e:
	: $${E2E_REGISTRY:?set it to a registry that the cluster pulls from}
	for image in $(e2e_images); do \
		$(call build_image,$${image%=*},$${image#*=}) -name "$$E2E_REGISTRY/$${image%=*}:$(e2e_tag)"; done
	KUBECONFIG='$(E2E_KUBECONFIG)' $(e2e_test) -test.run TestChart -registry "$$E2E_REGISTRY" -tag $(e2e_tag)
else
e2e: $(NODE_TOOLS)/installed $(CERT_MANAGER) test-monitoring
	for image in $(e2e_images); do \
		$(call build_image,$${image%=*},$${image#*=}) -arch $$(go env GOARCH) -name localhost/$${image%=*}:e2e -tarball $(E2E)/images/$${image%=*}.tar; done
	ln -f dist/$(IMAGE_ARCHIVE) $(E2E)/images/release.tar
	NODE_TOOLS=$(NODE_TOOLS) NODE_IMAGES=$(E2E)/images NODE_STATE=$(E2E)/node PATH="$(TOOLS)/bin:$$PATH" \
	CERT_MANAGER_CRDS=$$(go -C test/tools/certmanager mod download -json github.com/cert-manager/cert-manager | \
		awk -F '"' '$$2 == "Dir" {print $$4}')/deploy/crds \
		test/e2e/node/run.sh $(e2e_test)
endif

# Prometheus comes with the node's Debian packages.
test-monitoring: tools $(NODE_TOOLS)/installed
	$(NODE_TOOLS)/debian/usr/bin/promtool test rules test/e2e/testdata/alerts.yaml
	TEST_TOOLS_PATH="$$TEST_TOOLS_PATH:$(NODE_TOOLS)/debian/usr/bin" go test -count=1 -tags prometheus ./test/install -run Prometheus

$(NODE_TOOLS)/installed: test/e2e/node/install.sh
	KUBERNETES_VERSION=$(KUBERNETES_VERSION) $< $(@D)
	touch $@

$(CERT_MANAGER): $(wildcard test/tools/certmanager/*)
	go -C test/tools/certmanager build -o $@ .
