//go:build e2e && linux

package e2e

import (
	"archive/tar"
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/spf13/afero"

	"github.com/planner/planner/internal/node/assets"
	"github.com/planner/planner/internal/node/nodeconfig"
	"github.com/planner/planner/internal/providers/local/machines"
	"github.com/planner/planner/internal/state/files"
	"github.com/planner/planner/internal/testing/testrig"
)

func goldenUserData(t *testing.T, group string) string {
	return readFile(t, testrig.Root("testdata", "golden", "eks-families", "userdata-"+group+".txt"))
}

const (
	standInEndpoint = "https://XXXXXXXXXXXXXXXXXXXXXXXXXXXXXXXX.gr7.eu-west-1.eks.amazonaws.com"
	registration    = "--node-labels=example.com/tier=web --register-with-taints=web=true:NoSchedule"
)

var standInCA = strings.Repeat("A", 1520)

func TestPythonReadsEKSUserDataBack(t *testing.T) {
	t.Parallel()
	const scripts = `text/x-shellscript "#!/bin/sh\necho first >>/var/log/order\n"
text/cloud-boothook "#!/bin/sh\necho early >>/var/log/order\n"
text/x-shellscript "#!/bin/sh\necho second, olé >>/var/log/order\n"
`
	const nodeConfig = `application/node.eks.aws {"apiVersion": "node.eks.aws/v1alpha1", "kind": "NodeConfig", "spec": `
	const rocket = `{"settings": {"host-containers": {"admin": {"enabled": true}}, ` +
		`"kernel": {"sysctl": {"vm.max_map_count": "262144"}}, "kubernetes": {`
	const al2023Cluster = `{"cluster": {"apiServerEndpoint": %q, "certificateAuthority": %q, "cidr": "10.100.0.0/16", "name": "families"}`
	const rocketCluster = `"api-server": %q, "cluster-certificate": %q, "cluster-dns-ip": "10.100.0.10", "cluster-name": "families"`
	for group, want := range map[string][]string{
		"al2023-stock": {nodeConfig + `{"kubelet": {"config": {"cpuManagerPolicy": "static", "maxPods": 20}}}}` + "\n" + scripts},
		"al2023-custom": {
			nodeConfig + fmt.Sprintf(al2023Cluster, standInEndpoint, standInCA),
			`"flags": ["--node-labels=example.com/tier=web", "--register-with-taints=web=true:NoSchedule"]`,
			scripts + nodeConfig + `{"instance"`,
		},
		"al2-stock":     {scripts},
		"al2-custom":    {scripts},
		"al2-override":  {scripts},
		"ubuntu-stock":  {scripts},
		"ubuntu-custom": {scripts},
		"bottlerocket-stock": {
			rocket + `"eviction-hard": {"memory.available": "15%"}, "max-pods": 20, "registry-qps": 10}, "motd": "olé"}}`,
		},
		"bottlerocket-custom": {
			rocket + fmt.Sprintf(rocketCluster, standInEndpoint, standInCA),
			`"node-labels": {"example.com/tier": "web"}, "node-taints": {"web": ["true:NoSchedule"]}`,
		},
	} {
		python := exec.Command(testrig.Tool(t, ".tools/bin/python"), "-X", "utf8", "testdata/readback.py")
		python.Stdin = strings.NewReader(goldenUserData(t, group))
		output, err := python.CombinedOutput()
		testrig.Contains(t, string(output), want...)
		testrig.Must(t, err)
	}
}

// TestPowerShellRunsEKSUserData replaces the image's bootstrap script with one that prints its arguments.
func TestPowerShellRunsEKSUserData(t *testing.T) {
	testrig.Soak(t) // Debian has no package of PowerShell.
	arguments := []string{"families", standInEndpoint, standInCA, "10.100.0.10", "10.100.0.0/16", registration + " --max-pods=8"}
	for group, want := range map[string]string{
		"windows-stock":  "first\n",
		"windows-custom": "first\n" + strings.Join(arguments, "|") + "\n",
	} {
		block, opened := strings.CutPrefix(goldenUserData(t, group), "<powershell>\n")
		block, closed := strings.CutSuffix(block, "</powershell>\n")
		testrig.Equal(t, "whether it is one block", opened && closed, true)
		dir := testrig.WriteFiles(t, t.TempDir(), map[string]string{"block.ps1": block, "Amazon/EKS/Start-EKSBootstrap.ps1": `
			[CmdletBinding()] param($EKSClusterName, $APIServerEndpoint, $Base64ClusterCA, $DNSClusterIP, $ServiceCIDR, $KubeletExtraArgs)
			Write-Output "$EKSClusterName|$APIServerEndpoint|$Base64ClusterCA|$DNSClusterIP|$ServiceCIDR|$KubeletExtraArgs"`})
		shell := exec.Command(testrig.Tool(t, ".tools/bin/pwsh"), "-NoProfile", "-NonInteractive", "-File", filepath.Join(dir, "block.ps1"))
		shell.Env = []string{
			"PATH=" + os.Getenv("PATH"),
			"HOME=" + dir,
			"ProgramFiles=" + dir,
			"POWERSHELL_TELEMETRY_OPTOUT=1",
			"POWERSHELL_UPDATECHECK=Off",
			"DOTNET_SYSTEM_GLOBALIZATION_INVARIANT=1",
		}
		output, err := shell.CombinedOutput()
		testrig.Equal(t, "the output", string(output), want)
		testrig.Must(t, err)
	}
}

// imageStandIns write down their calls. The join script takes its arguments as the real one does.
func imageStandIns(t *testing.T) map[string]string {
	logging := func(name string) string { return "#!/bin/sh\necho " + name + " \"$@\" >>/var/log/order\n" }
	installer := executableTarball(t, "aws-efa-installer/efa_installer.sh", logging("efa"))
	return map[string]string{
		"usr/local/bin/yum":  logging("yum"),
		"usr/local/bin/snap": logging("snap"),
		"usr/local/bin/jq":   logging("jq"),
		"usr/local/bin/curl": "#!/bin/sh\ncat /efa.tar.gz\n",
		"efa.tar.gz":         string(testrig.Gzip(t, installer)),
		"etc/systemd/system/amazon-ssm-agent.service": `[Service]
Type=oneshot
ExecStart=/bin/sh -c 'echo agent >>/var/log/order'
[Install]
WantedBy=multi-user.target
`,
		"etc/kubernetes/kubelet/kubelet-config.json": "{}",
		"etc/eks/bootstrap.sh": `#!/bin/bash
while [ $# -gt 0 ]; do
  case $1 in
  --kubelet-extra-args) KUBELET_EXTRA_ARGS=$2; shift ;;
  *) others+="$1 " ;;
  esac
  shift
done
echo "join $others($KUBELET_EXTRA_ARGS)" >>/var/log/order
`,
	}
}

func executableTarball(t *testing.T, name, content string) []byte {
	var out bytes.Buffer
	writer := tar.NewWriter(&out)
	testrig.Must(t, writer.WriteHeader(&tar.Header{Name: name, Mode: 0o755, Size: int64(len(content))}))
	_, err := io.WriteString(writer, content)
	testrig.Must(t, errors.Join(err, writer.Close()))
	return out.Bytes()
}

// TestCloudInitRunsEKSUserData boots the MIME goldens on local machines, in a network with no way out.
func TestCloudInitRunsEKSUserData(t *testing.T) {
	t.Parallel()
	testrig.NeedRoot(t)
	const scripts = "first\nsecond, olé\n"
	const joinAs = "join families --apiserver-endpoint " + standInEndpoint +
		" --b64-cluster-ca %s --dns-cluster-ip 10.100.0.10 (" + registration + " --max-pods=20)\n"
	wantRun := map[string]string{
		"al2023-custom": "early\n" + scripts,
		"al2-stock": "efa -y -g\nearly\nyum install -y amazon-ssm-agent\nagent\n" + scripts +
			"join families (--max-pods=737 --max-pods=20)\n",
		"al2-override": "early\n" + scripts + "join families --container-runtime containerd (" + registration + " --max-pods=20)\n",
		"ubuntu-stock": "early\n" + scripts + fmt.Sprintf(joinAs, standInCA) +
			`jq --argjson more {"cpuManagerPolicy":"static"} . * $more /etc/kubernetes/kubelet/kubelet-config.json` +
			"\nsnap restart kubelet-eks\n",
	}
	ctx := context.Background()
	dir := filepath.Join(t.TempDir(), "e2e-"+strings.ToLower(rand.Text()[:6]))
	host := machines.Open(afero.NewOsFs(), dir)
	ranges := nodeconfig.Network{Nodes: netip.MustParsePrefix("10.20.0.0/24"), Pods: netip.MustParsePrefix("10.244.0.0/16")}
	tarball := testrig.Tool(t, filepath.Join("bin/assets", assets.MachineImageKey(runtime.GOARCH)))
	image, err := files.HashFile(afero.NewOsFs(), tarball)
	testrig.Must(t, err)
	t.Cleanup(func() { testrig.Must(t, errors.Join(host.DeleteNetwork(ctx), host.DeleteImage(ctx, image))) })
	testrig.Must(t, errors.Join(host.StartNetwork(ctx, machines.Network{CIDR: ranges.Nodes}), host.UnpackImage(ctx, image, tarball)))
	disk := func(group, path string) string { return filepath.Join(dir, "machines", group, "upper", path) }
	for group := range wantRun {
		userData := goldenUserData(t, group)
		if group == "al2-stock" { // as EKS adds its join step
			userData = strings.Replace(userData, "--planner-boundary--", "--planner-boundary\r\nContent-Type: text/x-shellscript\r\n\r\n"+
				"#!/bin/sh\n/etc/eks/bootstrap.sh families --kubelet-extra-args --max-pods=737\r\n--planner-boundary--", 1)
		}
		t.Cleanup(func() { testrig.Must(t, host.DeleteMachine(ctx, group)) })
		testrig.Must(t, host.CreateMachine(ctx, machines.Machine{Name: group, Image: image}, ranges, machines.Seed{UserData: userData}))
		testrig.WriteFiles(t, disk(group, ""), imageStandIns(t))
		testrig.Must(t, host.StartMachine(ctx, group))
	}
	for group, want := range wantRun {
		var result []byte
		deadline := time.Now().Add(3 * time.Minute)
		for ; len(result) == 0 && time.Now().Before(deadline); time.Sleep(200 * time.Millisecond) {
			result, _ = os.ReadFile(disk(group, "var/lib/cloud/data/result.json"))
		}
		testrig.Contains(t, string(result)+readFile(t, disk(group, "var/log/cloud-init-output.log")), `"errors": []`)
		testrig.Equal(t, "what "+group+" ran", readFile(t, disk(group, "var/log/order")), want)
	}
}
