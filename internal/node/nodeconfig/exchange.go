package nodeconfig

// Where things are on a machine.
const (
	ProgramDir      = "/usr/local/bin"
	ProgramPath     = ProgramDir + "/planner"
	BootPath        = "/etc/planner/boot.json"
	ConfigPath      = "/etc/planner/config.json"
	CredentialsPath = "/run/planner/credentials.json"
	StatusPath      = "/run/planner/status.json"
	LogPath         = "/var/log/planner-nodeup.log"
	SnapshotPath    = "/var/lib/planner/snapshot.db"
	// ClusterConfigPath holds kubeadm's ClusterConfiguration, on a control plane that has joined.
	ClusterConfigPath = "/etc/planner/cluster.json"
	JoinedPath        = "/var/lib/planner/joined"
	Unit              = "planner-nodeup.service"
	ContainerdDir     = "/var/lib/containerd"
	// ImportedDir has an empty file for each tarball that is installed already, named by its hash. It goes with the images.
	ImportedDir = ContainerdDir + "/planner-imported"
	// PolicyUnit enforces NetworkPolicy. A build of planner that has this name in it is taken to be one that can.
	PolicyUnit = "planner-network-policy.service"
)

// Boot is the part of user data that tells nodeup which config is its own.
type Boot struct {
	FormatVersion int    `json:"formatVersion" plan:"-"`
	Cluster       string `json:"cluster"`
	Group         string `json:"group"`
	Role          Role   `json:"role"`
	// Config is the path at which the config arrives, or is kept once it has been read from the store.
	Config string `json:"config"`
	SHA256 string `json:"sha256" plan:"-"`
	// Region and Store are set for a machine that joins by itself, as on AWS.
	Region string `json:"region,omitempty"`
	Store  string `json:"store,omitempty"`
	// Delivered says that nodeup comes over SSH, as does the machine's Place.
	Delivered bool `json:"delivered,omitempty"`
}

// Credentials are the secrets that one machine needs, once.
type Credentials struct {
	FormatVersion int `json:"formatVersion"`
	// NodeName is what the provider calls the machine, whatever its user data has made of the host name.
	NodeName string `json:"nodeName"`
	// Initialise is given to one machine in a cluster's life. Any other gets a Token.
	Initialise bool   `json:"initialise,omitempty"`
	Token      string `json:"token,omitempty"`
	// Restore says that the cluster starts from the file at SnapshotPath.
	Restore bool `json:"restore,omitempty"`
	// Taints are those that the Node registers with, beside its config's.
	Taints []string `json:"taints,omitempty"`
	// Keys are private keys by keyset, for control planes only.
	Keys map[string]string `json:"keys,omitempty"`
}

// Stage is how far nodeup has come.
type Stage string

// The stages, in order. Before nodeup starts the stage is empty.
const (
	AwaitingConfig      Stage = "awaiting its config"
	Installing          Stage = "installing"
	AwaitingCredentials Stage = "awaiting credentials"
	Joining             Stage = "joining"
	Done                Stage = "done"
)

// Status is what nodeup reports while it runs.
type Status struct {
	FormatVersion int   `json:"formatVersion"`
	Stage         Stage `json:"stage"`
	// Error is why it stopped at that stage.
	Error string `json:"error,omitempty"`
}
