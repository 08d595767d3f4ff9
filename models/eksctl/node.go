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

// families holds the image families by eksctl's names for them, in lower case.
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

// helperLine matches the line that reads eksctl's helper script. planner sets the same variables ahead of the command.
var helperLine = regexp.MustCompile(`(?m)^\s*(source|\.) +/var/lib/cloud/scripts/eksctl/bootstrap\.helper\.sh *\n?`)

// helperOnly matches what eksctl's helper script provides, and planner does not.
var helperOnly = regexp.MustCompile(
	`\$\{?(INSTANCE_ID|INSTANCE_LIFECYCLE|KUBELET_CONFIG|KUBELET_EXTRA_CONFIG|TMP_KUBE_CONF)\b|get_metadata|/etc/eksctl/`)

// node sets how a group's machines boot and register.
func (s groupSource) node(in group, g *models.NodeGroup) {
	s.image(in, g)
	g.OverrideBootstrap = s.override(in.OverrideBootstrapCommand)
	// Workloads select by these labels. A command that does not pass labels on goes without them in eksctl too.
	if passesLabels(*g) {
		g.Labels["alpha.eksctl.io/cluster-name"] = s.out.Metadata.Name
		g.Labels["alpha.eksctl.io/nodegroup-name"] = in.Name
	}
	maps.Copy(g.Labels, in.Labels)
	g.Taints = s.taints(in.Taints)
	g.Kubelet = models.KubeletSettings{}
	if in.MaxPodsPerNode != 0 {
		g.Kubelet["maxPods"] = json.RawMessage(strconv.Itoa(in.MaxPodsPerNode))
	}
	for i, command := range in.PreBootstrapCommands {
		s.warnOfOldName(fmt.Sprintf("preBootstrapCommands[%d]", i), command)
		g.UserData = append(g.UserData, s.command(i, command, g.Family))
	}
	g.Bottlerocket = s.bottlerocket(in.Bottlerocket)
}

func (s groupSource) image(in group, g *models.NodeGroup) {
	name := strings.ToLower(in.AMIFamily)
	g.Family = families[name]
	if g.Family == "" && name != "" {
		suggestion := decode.Suggest(name, slices.Sorted(maps.Keys(families))...)
		s.Errorf(s.origin+".amiFamily", "planner has no family %q; %s", in.AMIFamily, suggestion)
	}
	if slices.Contains([]string{"", "auto", "auto-ssm", "static"}, in.AMI) {
		return
	}
	g.Image = in.AMI
	if name == "" {
		s.Errorf(s.origin+".amiFamily", "an image of your own needs its family, which says how it boots")
	}
}

// override returns a bootstrap command without the line that reads eksctl's helper script.
func (s groupSource) override(command string) string {
	rest := helperLine.ReplaceAllString(command, "")
	if missing := helperOnly.FindString(rest); missing != "" && rest != command {
		s.Errorf(s.origin+".overrideBootstrapCommand",
			"this uses %s of eksctl's helper, which planner does not give it; work that out in the command", strings.Trim(missing, "${"))
	}
	s.warnOfOldName("overrideBootstrapCommand", command)
	return rest
}

// passesLabels reports whether a group's labels reach its Nodes. Only a bootstrap script of the user's own can drop them.
func passesLabels(g models.NodeGroup) bool {
	hasOwnScript := g.OverrideBootstrap != "" && cmp.Or(g.Family, eksboot.AL2023) != eksboot.AL2023
	return g.Manager == models.Managed || !hasOwnScript || eksboot.Passes(g.OverrideBootstrap, "NODE_LABELS")
}

// bottlerocket returns the group's settings, with enableAdminContainer among them.
func (s groupSource) bottlerocket(in bottlerocket) json.RawMessage {
	if in.EnableAdminContainer == nil {
		return in.Settings
	}
	admin := fmt.Appendf(nil, `{"host-containers": {"admin": {"enabled": %t}}}`, *in.EnableAdminContainer)
	settings, err := helm.Merge(admin, in.Settings, nil)
	if err != nil {
		s.Errorf(s.origin+".bottlerocket.settings", "expected a mapping of settings")
	}
	return settings
}

// command turns one of preBootstrapCommands into a part of the user data.
func (s groupSource) command(i int, command string, family eksboot.Family) userdata.Part {
	origin := fmt.Sprintf("%s.preBootstrapCommands[%d]", s.origin, i)
	s.From(fmt.Sprintf("%s.userData[%d]", s.at, i), origin)
	part := userdata.Part{Name: "command-" + strconv.Itoa(i+1), Content: strings.TrimRight(command, "\n") + "\n"}
	start := strings.ToLower(strings.TrimSpace(command))
	isMIME := strings.HasPrefix(start, "mime-version:") || strings.HasPrefix(start, "content-type:")
	switch {
	case isMIME || strings.HasPrefix(start, "#cloud-config"):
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

// warnOfOldName warns of a command that names the old cluster in an import under another name, since it may join that cluster.
func (s groupSource) warnOfOldName(field, command string) {
	old := s.in.Metadata.Name
	words := strings.FieldsFunc(command, func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) && r != '-' && r != '_' })
	if old != s.out.Metadata.Name && slices.Contains(words, old) {
		s.Warn(s.origin+"."+field,
			"this names the old cluster, %s; change that to %s, or the nodes may join the old one", old, s.out.Metadata.Name)
	}
}
