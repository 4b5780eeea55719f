.PHONY: bench

bench: control-plane-tools ## Measure speed, cost and memory against the API server's own (BENCHFLAGS=-help)
	go build -o bin/bench ./test/bench
	@bin/bench $(BENCHFLAGS)
