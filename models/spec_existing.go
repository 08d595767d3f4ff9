package models

// Existing is a cluster that something else provisioned.
type Existing struct {
	Kubeconfig string `json:"kubeconfig" doc:"The file." default:"kubectl's"`
	Context    string `json:"context" doc:"The cluster in it." default:"the current one, with a warning"`
	Namespace  string `json:"namespace" doc:"Where planner's inventory and lock are. Keep it the same, or planner loses track of what it owns." default:"kube-system"`
}
