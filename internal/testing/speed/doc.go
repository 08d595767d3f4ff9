// Package speed holds the benchmarks that run bin/planner as a process, most of them against a real API server and beside a peer.
package speed
