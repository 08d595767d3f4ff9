package nodeconfig

// How a pinned containerd lies on a machine. Both places come ahead of those of a packaged one, which so never runs again.
const (
	// ContainerdPrefix is where its archive is unpacked.
	ContainerdPrefix   = "/usr/local"
	ContainerdUnitPath = "/etc/systemd/system/containerd.service"
)

// ContainerdPrograms are the members of its archive that a machine needs.
var ContainerdPrograms = []string{"bin/containerd", "bin/containerd-shim-runc-v2", "bin/ctr"}

// ContainerdUnit runs a pinned containerd. Its PATH has it find the pinned runc before any other.
// Containers inherit its limit on open files, and systemd's default of 1,024 is too low for many servers.
const ContainerdUnit = `[Unit]
Description=The container runtime
After=network.target dbus.service

[Service]
Type=notify
Environment=PATH=` + ProgramDir + `:/usr/local/sbin:/usr/sbin:/usr/bin:/sbin:/bin
ExecStartPre=-/sbin/modprobe overlay
ExecStart=` + ProgramDir + `/containerd
Restart=always
RestartSec=1
Delegate=yes
KillMode=process
OOMScoreAdjust=-999
LimitNOFILE=1048576
LimitNPROC=infinity
LimitCORE=infinity
TasksMax=infinity

[Install]
WantedBy=multi-user.target
`
