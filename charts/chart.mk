CHART := charts/nsonboard

.PHONY: generate-chart

generate: generate-chart
generate-chart: $(CONTROLLER_GEN)
	$(CONTROLLER_GEN) crd paths=./provisioner/api/... output:stdout >$(CHART)/files/crd.yaml
	go run ./test/tools/chartgen
