// Package speed holds the benchmarks that run bin/planner against a real API server, beside the programs that it is compared with.
package speed
