package models

// Local runs the machines as namespaces on this host.
type Local struct {
	Egress        *bool       `json:"egress" doc:"Lets the machines reach networks outside this host." default:"true" change:"Applied in place"`
	APIPort       uint16      `json:"apiPort" doc:"The port on 127.0.0.1 at which the API server is reached." default:"a free port" change:"Applied in place"`
	Ports         []LocalPort `json:"ports,omitempty" doc:"Ports on 127.0.0.1 that lead to a port of the machines. A Service of type LoadBalancer needs none." change:"Applied in place"`
	PreloadImages []string    `json:"preloadImages" path:"true" doc:"Paths of image tarballs, as docker save writes them, to load on every machine." change:"Replaces machines"`

	DefaultStorageClass *bool        `json:"defaultStorageClass,omitempty" doc:"Gives the cluster the StorageClass standard, whose volumes are folders of this host and outlive every machine." default:"true" change:"Applied in place"`
	Mounts              []LocalMount `json:"mounts,omitempty" doc:"Folders of this host to mount in every machine, where pods reach them with hostPath." change:"Applied in place"`
}

// A LocalMount is a folder of this host that every machine has.
type LocalMount struct {
	HostPath    string `json:"hostPath" path:"true" doc:"The folder on this host, which must exist. A relative path starts at the file that holds it."`
	MachinePath string `json:"machinePath" doc:"The absolute path at which machines have the folder."`
	ReadOnly    bool   `json:"readOnly,omitempty" doc:"Keeps machines and their pods from writing to the folder." default:"false"`
}
