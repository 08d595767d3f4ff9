package eksboot_test

import (
	"encoding/json"
	"net/netip"
	"slices"
	"strings"
	"testing"

	"github.com/planner/planner/internal/node/userdata"
	"github.com/planner/planner/internal/providers/aws/instancetype"
	"github.com/planner/planner/internal/providers/eks/eksboot"
)

const (
	ubuntu  eksboot.Family = "ubuntu-24.04"
	windows eksboot.Family = "windows-2022-core"
)

func kubelet(field, value string) map[string]json.RawMessage {
	return map[string]json.RawMessage{field: []byte(value)}
}

func TestStockImages(t *testing.T) {
	const gpu = instancetype.NVIDIA
	for _, test := range []struct {
		family             eksboot.Family
		arch               string
		accelerator        instancetype.Accelerator
		amiType, parameter string // Both are empty where there is no image.
	}{
		{"al2023", "amd64", "", "AL2023_x86_64_STANDARD", "eks/optimized-ami/1.32/amazon-linux-2023/x86_64/standard/recommended/image_id"},
		{"al2023", "arm64", gpu, "AL2023_ARM_64_NVIDIA", "eks/optimized-ami/1.32/amazon-linux-2023/arm64/nvidia/recommended/image_id"},
		{"al2", "amd64", "", "AL2_x86_64", "eks/optimized-ami/1.32/amazon-linux-2/recommended/image_id"},
		{"al2", "amd64", gpu, "AL2_x86_64_GPU", "eks/optimized-ami/1.32/amazon-linux-2-gpu/recommended/image_id"},
		{"al2", "arm64", "", "AL2_ARM_64", "eks/optimized-ami/1.32/amazon-linux-2-arm64/recommended/image_id"},
		{"al2", "arm64", gpu, "", ""},
		{"bottlerocket", "arm64", "", "BOTTLEROCKET_ARM_64", "bottlerocket/aws-k8s-1.32/arm64/latest/image_id"},
		{
			"bottlerocket-fips", "amd64", gpu, "BOTTLEROCKET_x86_64_NVIDIA_FIPS",
			"bottlerocket/aws-k8s-1.32-nvidia-fips/x86_64/latest/image_id",
		},
		{"ubuntu-22.04", "amd64", "", "", "canonical/ubuntu/eks/22.04/1.32/stable/current/amd64/hvm/ebs-gp2/ami-id"},
		{"ubuntu-pro-24.04", "arm64", "", "", "canonical/ubuntu/eks-pro/24.04/1.32/stable/current/arm64/hvm/ebs-gp3/ami-id"},
		{
			windows, "amd64", "", "WINDOWS_CORE_2022_x86_64",
			"ami-windows-latest/Windows_Server-2022-English-Core-EKS_Optimized-1.32/image_id",
		},
		{windows, "arm64", "", "", ""},
	} {
		var want eksboot.Stock
		if test.parameter != "" {
			want = eksboot.Stock{AMIType: test.amiType, Parameter: "/aws/service/" + test.parameter}
		}
		got, err := test.family.Stock("1.32", test.arch, test.accelerator)
		if got != want || (err != nil) != (test.parameter == "") {
			t.Errorf("%s on %s %s: got %v and the error %v, want %v", test.family, test.arch, test.accelerator, got, err, want)
		}
	}
}

func TestMaxPods(t *testing.T) {
	small := instancetype.Type{Name: "small", Interfaces: 3, Addresses: 10, CPUs: 2, Nitro: true}
	large := instancetype.Type{Name: "large", Interfaces: 15, Addresses: 50, CPUs: 96, Nitro: true}
	managed := eksboot.Node{Family: eksboot.AL2023, Managed: true}
	selfManaged := eksboot.Node{Family: eksboot.AL2023, Joins: true}
	stated := eksboot.Node{Family: eksboot.AL2023, Kubelet: kubelet("maxPods", "40")}
	plain, prefixes := eksboot.Addressing{}, eksboot.Addressing{Prefixes: true}
	for _, test := range []struct {
		node       eksboot.Node
		types      []instancetype.Type
		addressing eksboot.Addressing
		want       string
	}{
		{managed, []instancetype.Type{large, small}, plain, "is 29, limited by small"}, // 3*9 + 2
		{managed, []instancetype.Type{small}, eksboot.Addressing{CustomNetwork: true}, "is 20, limited by small"},
		{managed, []instancetype.Type{small}, prefixes, "is 110, limited by small"},
		{managed, []instancetype.Type{large}, plain, "is 250, limited by large"},
		{selfManaged, []instancetype.Type{large}, prefixes, "is 737, limited by large"}, // 15*49 + 2
		{selfManaged, []instancetype.Type{large, small}, plain, "follows each node's type, and is lowest on small: 29"},
		{eksboot.Node{Family: windows}, []instancetype.Type{small}, plain, "is 9, limited by small"},
		{stated, []instancetype.Type{large}, plain, "is 40, as the group sets it"},
		{stated, []instancetype.Type{small}, plain, "is 40, as the group sets it; by its addresses, small would have 29"},
	} {
		if got := test.node.DescribeMaxPods(test.types, test.addressing); got != "max pods "+test.want {
			t.Errorf("got %q, want %q", got, "max pods "+test.want)
		}
	}
}

func TestWhichFieldsAFamilyCannotHonour(t *testing.T) {
	rocket := func(settings string) eksboot.Node {
		return eksboot.Node{Family: eksboot.Bottlerocket, Managed: true, Settings: []byte(settings)}
	}
	overridden := func(script string) eksboot.Node {
		labels := map[string]string{"a": "b"}
		return eksboot.Node{Family: ubuntu, Joins: true, Labels: labels, Taints: []string{"a:NoSchedule"}, Override: script}
	}
	withPart := func(family eksboot.Family, kind userdata.Type, content string) eksboot.Node {
		return eksboot.Node{Family: family, Parts: []userdata.Part{{Type: kind, Content: content}}}
	}
	const nodeConfig = "apiVersion: node.eks.aws/v1alpha1\nkind: NodeConfig\n"
	for name, test := range map[string]struct {
		node eksboot.Node
		want string
	}{
		"sound settings":             {rocket(`{"motd": "hi", "kubernetes": {"max-pods": 20}}`), ""},
		"an unknown section":         {rocket(`{"kubernets": {}}`), "bottlerocket.kubernets"},
		"text for a number":          {rocket(`{"kubernetes": {"max-pods": "20"}}`), "bottlerocket.kubernetes.max-pods"},
		"a setting of planner's":     {rocket(`{"kubernetes": {"api-server": "x"}}`), "bottlerocket.kubernetes.api-server"},
		"text for base64":            {rocket(`{"pki": {"a": {"data": "-"}}}`), "bottlerocket.pki.a.data"},
		"a quote that EKS merges":    {rocket(`{"motd": "\""}`), "bottlerocket.motd"},
		"settings on another family": {eksboot.Node{Family: ubuntu, Settings: []byte("{}")}, "bottlerocket"},
		"a script on Bottlerocket":   {withPart(eksboot.Bottlerocket, userdata.Shell, "true"), "userData"},
		"bootstrap.sh on AL2023":     {withPart(eksboot.AL2023, userdata.Shell, "/etc/eks/bootstrap.sh a"), "userData[0].content"},
		"and in a comment":           {withPart(eksboot.AL2023, userdata.Shell, "# /etc/eks/bootstrap.sh"), ""},
		"a PowerShell block":         {withPart(windows, userdata.PowerShell, "<PowerShell>"), "userData[0].content"},
		"the kubelet on stock AL2":   {eksboot.Node{Family: eksboot.AL2, Kubelet: kubelet("cpuCFSQuota", "false")}, "kubelet.cpuCFSQuota"},
		"an override that passes on": {overridden("join $KUBELET_EXTRA_ARGS"), ""},
		"one that drops the taints":  {overridden("#!/bin/sh\njoin $NODE_LABELS"), "taints"},
		"one in another language":    {overridden("#!/usr/bin/python3\n"), "overrideBootstrap"},
		"one beside EKS's own step":  {eksboot.Node{Family: eksboot.AL2, Override: "join"}, "overrideBootstrap"},
		"a NodeConfig":               {eksboot.Node{Family: eksboot.AL2023, Taints: []string{"a:NoSchedule"}, Override: nodeConfig}, ""},
		"one with an unknown field":  {eksboot.Node{Family: eksboot.AL2023, Override: nodeConfig + "spek: {}"}, "overrideBootstrap"},
	} {
		var fields []string
		for _, problem := range test.node.Problems() {
			fields = append(fields, problem.Field)
		}
		if !slices.Equal(fields, strings.Fields(test.want)) {
			t.Errorf("%s: got %v, want a problem with %q", name, test.node.Problems(), test.want)
		}
	}
}

func TestEachFamilyJoinsWithItsTaints(t *testing.T) {
	cluster := eksboot.Cluster{Name: "shop", Endpoint: "https://api.test", CA: "Q0E=", Services: netip.MustParsePrefix("172.20.0.0/16")}
	const taintFlag = "--register-with-taints=a=b:NoSchedule,a=c:NoExecute"
	for family, wanted := range map[eksboot.Family][]string{
		eksboot.AL2023:       {"apiServerEndpoint: https://api.test", "cidr: 172.20.0.0/16", taintFlag},
		eksboot.Bottlerocket: {`cluster-dns-ip = "172.20.0.10"`, `a = ["b:NoSchedule", "c:NoExecute"]`},
		ubuntu:               {"export CLUSTER_DNS='172.20.0.10'", "/etc/eks/bootstrap.sh", taintFlag},
		windows:              {`EKS\Start-EKSBootstrap.ps1" -EKSClusterName 'shop'`, "-DNSClusterIP '172.20.0.10'", taintFlag},
	} {
		node := eksboot.Node{Family: family, Joins: true, Taints: []string{"a=c:NoExecute", "a=b:NoSchedule"}}
		text, err := node.Render(cluster)
		for _, part := range wanted {
			if err != nil || !strings.Contains(text, part) {
				t.Errorf("%s lacks %q (%v):\n%s", family, part, err, text)
			}
		}
		node.Joins = false
		if text, err := node.Render(cluster); text != "" || err != nil {
			t.Errorf("%s has user data where EKS adds the join step (%v):\n%s", family, err, text)
		}
	}
}

func TestSuppliedUserData(t *testing.T) {
	const unclosed = "MIME-Version: 1.0\nContent-Type: multipart/mixed; boundary=B\n\n--B\n\n/etc/eks/bootstrap.sh a\n"
	const multipart = unclosed + "--B--\n"
	for _, test := range []struct {
		family  eksboot.Family
		data    string
		isStock bool
		want    string
	}{
		{eksboot.AL2, "", true, ""},
		{eksboot.AL2, "", false, "no user data"},
		{eksboot.AL2, "#!/bin/sh", true, "must be MIME"},
		{eksboot.AL2, "#!/bin/sh", false, ""},
		{eksboot.AL2, multipart, true, ""},
		{eksboot.AL2, unclosed, true, "not sound MIME"},
		{eksboot.AL2023, multipart, true, "part 1 of its user data calls"},
		{eksboot.Bottlerocket, "[settings]", true, ""},
		{eksboot.Bottlerocket, multipart, true, "must be TOML"},
		{windows, "echo", true, "<powershell> block"},
	} {
		err := eksboot.CheckSupplied(test.family, []byte(test.data), test.isStock)
		if (err == nil) != (test.want == "") || (err != nil && !strings.Contains(err.Error(), test.want)) {
			t.Errorf("%s with %q: got %v, want %q", test.family, test.data, err, test.want)
		}
	}
}
