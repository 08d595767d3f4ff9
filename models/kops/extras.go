package kops

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/planner/planner/internal/node/nodeconfig"
	"github.com/planner/planner/internal/node/userdata"
	"github.com/planner/planner/models"
)

type cloudConfig struct {
	Packages []string    `yaml:"packages,omitempty"`
	Files    []cloudFile `yaml:"write_files,omitempty"`
	Commands []string    `yaml:"runcmd,omitempty"`
}

type cloudFile struct {
	Path        string `yaml:"path"`
	Content     string `yaml:"content"`
	Encoding    string `yaml:"encoding,omitempty"`
	Permissions string `yaml:"permissions"`
}

func (s source) checkFileRoles(assets []fileAsset) {
	for i, asset := range assets {
		for j, role := range asset.Roles {
			if _, known := roles[role]; !known {
				s.UnknownValue(fmt.Sprintf("spec.fileAssets[%d].roles[%d]", i, j), role, slices.Sorted(maps.Keys(roles))...)
			}
		}
	}
}

// isFor reports whether the machines of a role get the file.
func (a fileAsset) isFor(role nodeconfig.Role) bool {
	return len(a.Roles) == 0 || slices.ContainsFunc(a.Roles, func(name string) bool { return roles[name].role == role })
}

func (a fileAsset) cloudFile() cloudFile {
	file := cloudFile{
		Path:        cmp.Or(a.Path, path.Join("/srv/kubernetes/assets", a.Name)),
		Content:     a.Content,
		Permissions: cmp.Or(a.Mode, "0440"),
	}
	if a.IsBase64 {
		file.Encoding = "b64"
	}
	return file
}

// extras hands cloud-init the packages, files and kernel settings that kops's nodeup would install.
func (t *translator) extras(spec groupSpec, g *models.NodeGroup) {
	all := []machineExtras{t.cluster.Spec.machineExtras, spec.machineExtras}
	if g.Role == nodeconfig.Bastion {
		all = []machineExtras{spec.machineExtras}
	}
	var config cloudConfig
	var sysctls []string
	for _, extras := range all {
		config.Packages = append(config.Packages, extras.Packages...)
		sysctls = append(sysctls, extras.SysctlParameters...)
		for _, asset := range extras.FileAssets {
			if asset.isFor(g.Role) {
				config.Files = append(config.Files, asset.cloudFile())
			}
		}
	}
	if len(sysctls) > 0 {
		const file = "/etc/sysctl.d/99-kops.conf"
		config.Files = append(config.Files, cloudFile{Path: file, Content: strings.Join(sysctls, "\n") + "\n", Permissions: "0644"})
		config.Commands = []string{"sysctl --ignore --load=" + file}
	}
	if len(config.Packages)+len(config.Files) > 0 {
		content, _ := yaml.Marshal(config) // plain data cannot fail
		g.UserData = append(g.UserData, userdata.Part{Name: "kops-extras", Type: userdata.CloudConfig, Content: string(content)})
	}
}
