# The fault suite. docs/reliability.md describes it.

CHAOS_SEEDS ?= 1-200
CHAOS_DURATION ?= 1h
CHAOS_LANES ?= 4
CHAOS_RESULTS ?=

.PHONY: chaos chaos-ci bin/chaos

bin/chaos:
	go build -o $@ ./test/chaos

chaos: tools bin/chaos ## Run seeded faults under churn (CHAOS_SEEDS, CHAOS_DURATION, CHAOS_LANES, CHAOS_RESULTS)
	@bin/chaos -seeds '$(CHAOS_SEEDS)' -duration '$(CHAOS_DURATION)' -lanes '$(CHAOS_LANES)' -results '$(CHAOS_RESULTS)'

chaos-ci: tools bin/chaos ## Run each fault but the long outage once, and catch a planted error
	@bin/chaos -seeds 1-18 -lanes 6 -plant
