package models

// Existing is a cluster that something else provisioned.
type Existing struct {
	Kubeconfig string `json:"kubeconfig" path:"true" doc:"The path of the kubeconfig file." default:"the file that kubectl uses"`
	Context    string `json:"context" doc:"The kubeconfig context that selects the cluster." default:"the current context, with a warning"`
	Namespace  string `json:"namespace" doc:"The namespace that holds planner's inventory and lock." default:"kube-system" change:"Do not: planner would lose track of what it owns"`
}
