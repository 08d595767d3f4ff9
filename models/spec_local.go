package models

// Local runs the machines as namespaces on this host.
type Local struct {
	Egress        *bool    `json:"egress" doc:"Lets machines reach the outside." default:"true" change:"in place"`
	APIPort       uint16   `json:"apiPort" doc:"The API server's port on 127.0.0.1." default:"a free one" change:"in place"`
	PreloadImages []string `json:"preloadImages" doc:"Tarballs from docker save, loaded on every machine." change:"machines"`
}
