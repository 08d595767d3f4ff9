package eksctl

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	corev1 "k8s.io/api/core/v1"

	"github.com/planner/planner/internal/kube/helm"
	"github.com/planner/planner/internal/node/userdata"
	"github.com/planner/planner/internal/providers/eks/eksboot"
	"github.com/planner/planner/internal/text/decode"
	"github.com/planner/planner/models"
)

// families are by eksctl's names, in lower case.
var families = func() map[string]eksboot.Family {
	byName := map[string]eksboot.Family{}
	for _, family := range eksboot.Families {
		name := strings.NewReplacer("-", "", ".", "", "windows", "windowsserver", "al2", "amazonlinux2").Replace(string(family))
		if family.System() == eksboot.Windows {
			name += "container"
		}
		byName[name] = family
	}
	return byName
}()

// helperLine reads a file that eksctl writes. planner sets the same variables ahead of the command.
var helperLine = regexp.MustCompile(`(?m)^\s*(source|\.) +/var/lib/cloud/scripts/eksctl/bootstrap\.helper\.sh *\n?`)

var helperOnly = regexp.MustCompile(`\$\{?(INSTANCE_ID|INSTANCE_LIFECYCLE|KUBELET_CONFIG|KUBELET_EXTRA_CONFIG|TMP_KUBE_CONF)\b|get_metadata|/etc/eksctl/`)

func (s groupSource) node(in group, g *models.NodeGroup) {
	if g.Family = families[strings.ToLower(in.AMIFamily)]; g.Family == "" && in.AMIFamily != "" {
		s.Errorf(s.origin+".amiFamily", "planner has no family %q; %s", in.AMIFamily, decode.Suggest(strings.ToLower(in.AMIFamily), slices.Sorted(maps.Keys(families))...))
	}
	if !slices.Contains([]string{"auto", "auto-ssm", "static"}, in.AMI) {
		if g.Image = in.AMI; g.Image != "" && in.AMIFamily == "" {
			s.Errorf(s.origin+".amiFamily", "an image of your own needs its family, which says how it boots")
		}
	}
	if g.OverrideBootstrap = helperLine.ReplaceAllString(in.OverrideBootstrapCommand, ""); g.OverrideBootstrap != in.OverrideBootstrapCommand {
		if name := helperOnly.FindString(g.OverrideBootstrap); name != "" {
			s.Errorf(s.origin+".overrideBootstrapCommand", "this uses %s of eksctl's helper, which planner does not give it; work that out in the command", strings.Trim(name, "${"))
		}
	}
	s.warnOfOldName("overrideBootstrapCommand", in.OverrideBootstrapCommand)
	// Workloads select by these. A command that ignores the labels goes without them in eksctl too.
	if g.Manager == models.Managed || cmp.Or(g.Family, eksboot.AL2023) == eksboot.AL2023 || g.OverrideBootstrap == "" || eksboot.Passes(g.OverrideBootstrap, "NODE_LABELS") {
		g.Labels["alpha.eksctl.io/cluster-name"], g.Labels["alpha.eksctl.io/nodegroup-name"] = s.out.Metadata.Name, in.Name
	}
	maps.Copy(g.Labels, in.Labels)
	if g.Kubelet, g.Taints = (models.KubeletSettings{}), s.taints(in.Taints); in.MaxPodsPerNode != 0 {
		g.Kubelet["maxPods"] = json.RawMessage(strconv.Itoa(in.MaxPodsPerNode))
	}
	for i, command := range in.PreBootstrapCommands {
		s.warnOfOldName(fmt.Sprintf("preBootstrapCommands[%d]", i), command)
		g.UserData = append(g.UserData, s.command(i, command, g.Family))
	}
	if g.Bottlerocket = in.Bottlerocket.Settings; in.Bottlerocket.EnableAdminContainer != nil {
		var err error
		if g.Bottlerocket, err = helm.Merge(fmt.Appendf(nil, `{"host-containers": {"admin": {"enabled": %t}}}`, *in.Bottlerocket.EnableAdminContainer), g.Bottlerocket, nil); err != nil {
			s.Errorf(s.origin+".bottlerocket.settings", "expected a mapping of settings")
		}
	}
}

func (s groupSource) command(i int, command string, family eksboot.Family) userdata.Part {
	origin := fmt.Sprintf("%s.preBootstrapCommands[%d]", s.origin, i)
	s.From(fmt.Sprintf("%s.userData[%d]", s.at, i), origin)
	part := userdata.Part{Name: "command-" + strconv.Itoa(i+1), Content: strings.TrimRight(command, "\n") + "\n"}
	switch start := strings.ToLower(strings.TrimSpace(command)); {
	case strings.HasPrefix(start, "mime-version:") || strings.HasPrefix(start, "content-type:") || strings.HasPrefix(start, "#cloud-config"):
		s.Errorf(origin, "this would be run as a script; an imported spec takes it as a part of userData, with its type")
	case family.System() != eksboot.Windows && !strings.HasPrefix(command, "#!"):
		part.Content = "#!/bin/bash\n" + part.Content
	}
	return part
}

// taints reads a list, or the older mapping of keys to VALUE:EFFECT.
func (s groupSource) taints(data json.RawMessage) (texts []string) {
	var list []corev1.Taint
	var byKey map[string]string
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields()
	if json.Unmarshal(data, &byKey) != nil && len(data) > 0 && decoder.Decode(&list) != nil {
		s.Errorf(s.origin+".taints", "expected a list, each with a key, an effect and maybe a value, all as text")
		return nil
	}
	for _, key := range slices.Sorted(maps.Keys(byKey)) {
		value, effect, both := strings.Cut(byKey[key], ":")
		if !both {
			value, effect = "", value
		}
		list = append(list, corev1.Taint{Key: key, Value: value, Effect: corev1.TaintEffect(effect)})
	}
	for _, taint := range list {
		texts = append(texts, strings.TrimSuffix(taint.Key+"="+taint.Value, "=")+":"+string(taint.Effect))
	}
	return texts
}

// warnOfOldName is for an import under another name, after which a command could join its machine to the old cluster.
func (s groupSource) warnOfOldName(field, command string) {
	old := s.in.Metadata.Name
	words := strings.FieldsFunc(command, func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) && r != '-' && r != '_' })
	if old != s.out.Metadata.Name && slices.Contains(words, old) {
		s.Warn(s.origin+"."+field, "this names the old cluster, %s; change that to %s, or the nodes may join the old one", old, s.out.Metadata.Name)
	}
}
