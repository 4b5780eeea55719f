.PHONY: bench-library

bench-library: tools ## Measure a subscriber's memory at 1,000 namespaces
	go test ./test/library -run '^$$' -bench Memory -benchtime 1x -timeout 30m
