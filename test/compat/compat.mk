# Checks against the releases, which are built from the git history.

# One commit for each stored format, the oldest first.
RELEASES := 641428e 90a8ce8
LATEST := $(TOOLS)/release-$(lastword $(RELEASES))
LIBRARY := provisioner provisioner/api/v1alpha1 provisioner/informers provisioner/provisionertest
APIDIFF_VERSION := 0.0.0-20261121134650-e1094eeca1b5
APIDIFF := $(TOOLS)/apidiff-$(APIDIFF_VERSION)/bin/apidiff

.PHONY: compat apidiff
.PRECIOUS: $(TOOLS)/release-%/source/go.mod

compat: apidiff control-plane-tools $(NATS_SERVER) $(RELEASES:%=$(TOOLS)/release-%/nsonboard) ## Check the library's API, and an upgrade from each release
	for release in $(RELEASES); do go test -count=1 -tags compat ./test/compat -release $(TOOLS)/release-$$release/nsonboard; done

# apidiff exits with 0 whatever it finds.
apidiff: $(APIDIFF) $(LIBRARY:%=$(LATEST)/api/%.export)
	@breaks=$$(for package in $(LIBRARY); do $(APIDIFF) -incompatible $(LATEST)/api/$$package.export $(MODULE)/$$package || exit; done); \
	[ -z "$$breaks" ] || { printf 'These break the library of the release:\n%s\n' "$$breaks" >&2; exit 1; }

$(TOOLS)/release-%/source/go.mod:
	mkdir -p $(@D)
	git archive $* -- . ':!test' | tar -x -C $(@D)

$(TOOLS)/release-%/nsonboard: $(TOOLS)/release-%/source/go.mod
	go -C $(<D) build -buildvcs=false -o $@ ./cmd/nsonboard

$(LATEST)/api/%.export: $(LATEST)/source/go.mod $(APIDIFF)
	mkdir -p $(@D)
	cd $(<D) && $(APIDIFF) -w $@ $(MODULE)/$*

$(APIDIFF):
	$(INSTALL_TOOL) go $(@D) $(APIDIFF_VERSION) golang.org/x/exp/cmd/apidiff
