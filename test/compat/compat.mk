# Checks against the release, which is built from the git history.

RELEASE := 641428e
RELEASE_DIR := $(TOOLS)/release-$(RELEASE)
APIDIFF_VERSION := 0.0.0-20261121134650-e1094eeca1b5
APIDIFF := $(TOOLS)/apidiff-$(APIDIFF_VERSION)/bin/apidiff

.PHONY: compat apidiff

compat: apidiff control-plane-tools $(NATS_SERVER) $(RELEASE_DIR)/nsonboard ## Check the Go API and an upgrade against the release
	go test -count=1 -tags compat ./test/compat -release $(RELEASE_DIR)/nsonboard

# apidiff exits with 0 whatever it finds, and passes over internal packages. It does tell of an
# internal type that has moved, which is no break: no other program can name one.
apidiff: $(APIDIFF) $(RELEASE_DIR)/api
	@breaks=$$($(APIDIFF) -m -incompatible $(RELEASE_DIR)/api $(MODULE) | sed '\|from $(MODULE)/internal/marks.Selector to $(MODULE)/internal/nsmeta.Selector$$|d'); \
	[ -z "$$breaks" ] || { printf 'These break the API of the release:\n%s\n' "$$breaks" >&2; exit 1; }

$(RELEASE_DIR)/source/go.mod:
	mkdir -p $(@D)
	git archive $(RELEASE) -- . ':!test' | tar -x -C $(@D)

$(RELEASE_DIR)/nsonboard: $(RELEASE_DIR)/source/go.mod
	go -C $(<D) build -buildvcs=false -o $@ ./cmd/nsonboard

$(RELEASE_DIR)/api: $(RELEASE_DIR)/source/go.mod $(APIDIFF)
	cd $(<D) && $(APIDIFF) -m -w $@ $(MODULE)

$(APIDIFF):
	$(INSTALL_TOOL) go $(@D) $(APIDIFF_VERSION) golang.org/x/exp/cmd/apidiff
