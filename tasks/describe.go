package tasks

import (
	"regexp"
	"strings"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/text/describe"
)

// loginSetting matches the settings of a node's programs that decide who may call them.
var loginSetting = regexp.MustCompile(`^kubelet\.(auth|readOnlyPort)|^components\.apiServer\.oidc|` +
	`^components\.\w+\.args\..*(auth|oidc|admission|ca-file|bind-address|listen)`)

// Describe implements engine.Describer.
func (NodeupConfig) Describe(change engine.Change) engine.Description {
	d := describe.AccessWhere(change, func(field engine.FieldChange) bool { return loginSetting.MatchString(field.Path) })
	d.Brief = describe.Fields(change.Fields).Text("kubernetes")
	return d
}

// Describe names the user's own parts, which run as root.
func (UserData) Describe(change engine.Change) engine.Description {
	var names []string
	for _, part := range describe.Fields(change.Fields).Items("parts") {
		names = append(names, part.Text("name"))
	}
	if len(names) == 0 {
		return engine.Description{}
	}
	return engine.Description{Brief: "runs " + strings.Join(names, ", ")}
}

// Describe counts a rotation as a change to access, since it ends with the earlier key being refused.
func (Keyset) Describe(change engine.Change) engine.Description {
	return describe.AccessIfChanged(change, "stage")
}

// Describe implements engine.Describer.
func (Cluster) Describe(change engine.Change) engine.Description {
	fields := describe.Fields(change.Fields)
	return engine.Description{Brief: strings.TrimSuffix(fields.Text("provider")+", "+fields.Text("distribution"), ", ")}
}
