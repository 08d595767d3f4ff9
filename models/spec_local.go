package models

// Local runs the machines as namespaces on this host.
type Local struct {
	Egress        *bool       `json:"egress" doc:"Lets the machines reach networks outside this host." default:"true" change:"Applied in place"`
	APIPort       uint16      `json:"apiPort" doc:"The port on 127.0.0.1 at which the API server is reached." default:"a free port" change:"Applied in place"`
	Ports         []LocalPort `json:"ports,omitempty" doc:"Ports on 127.0.0.1 that lead to a port of the machines. A Service of type LoadBalancer needs none." change:"Applied in place"`
	PreloadImages []string    `json:"preloadImages" path:"true" doc:"Paths of image tarballs, as docker save writes them, to load on every machine." change:"Replaces machines"`
}
