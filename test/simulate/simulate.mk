SEEDS ?= 100000

.PHONY: simulate simulate-planted

simulate: ## Run the core against a model of the cluster, for 100,000 seeds (SEEDS=n)
	go test -count=1 -timeout 0 ./internal/core -run TestSimulator -seeds $(SEEDS)

simulate-planted: ## Plant bugs in the core, and check that the simulator finds each
	go run ./test/simulate
