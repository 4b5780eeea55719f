.PHONY: simulate simulate-planted

simulate: ## Run the core against a model of the cluster, for 100,000 seeds (SEEDS=n)
	go test -count=1 -timeout 0 ./provisioner/internal/core -run TestSimulator -seeds $(if $(filter file,$(origin SEEDS)),100000,$(or $(SEEDS),100000))

simulate-planted: ## Plant bugs in the core, and check that the simulator finds each
	go run ./test/simulate
