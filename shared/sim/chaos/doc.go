// Package chaos holds only tests. They run the real handlers side by side on the
// simulators, under faults that a seed chooses, and check what must always hold.
// The stack's own wiring is left to make e2e.
//
//	go test ./shared/sim/chaos                              the first seeds, and every other test
//	go test ./shared/sim/chaos -run Seeds -seeds 10000      more seeds
//	go test ./shared/sim/chaos -run Seeds -seed 42 -v       one seed, with its story
//
// Each rule of a rollout is written once, in the rules_*_test.go files. A platform
// joins them with an adapter, which adapter_test.go describes, and a story that draws its clusters.
//
// A seed replays exactly. Time is testing/synctest's, every outside call stops at
// a gate, and one goroutine draws all delays and faults and serves the calls.
package chaos
