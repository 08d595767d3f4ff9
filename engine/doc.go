// Package engine plans and applies a graph of typed tasks. It knows no cloud
// and no Kubernetes.
//
// A model is plain Go: [Add] declares a task, and putting one task's output
// in another's field is the edge between them. [Run] walks the graph. For each
// task it lists what exists, compares, and hands any [Change] to a [Target],
// which either records it or makes it. It then prunes the objects that no task
// claimed. There is no state file: what [Kind.List] returns is the state.
package engine
