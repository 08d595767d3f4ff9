package nodeup

import (
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	serverv1 "k8s.io/apiserver/pkg/apis/apiserver/v1"
	auditv1 "k8s.io/apiserver/pkg/apis/audit/v1"

	"github.com/planner/planner/internal/node/nodeconfig"
	"github.com/planner/planner/internal/state/files"
	"github.com/planner/planner/internal/state/pki"
)

const (
	apiServerDir    = "/etc/planner/apiserver"
	auditPolicyPath = apiServerDir + "/audit-policy.json"
	encryptionPath  = apiServerDir + "/encryption.json"
	issuerCAPath    = apiServerDir + "/oidc-ca.crt"
)

func arguments(flags map[string]string) (list []argument) {
	for _, name := range slices.Sorted(maps.Keys(flags)) {
		list = append(list, argument{name, flags[name]})
	}
	return list
}

func mount(dir string) hostVolume {
	return hostVolume{"planner-" + path.Base(dir), dir, dir, dir != nodeconfig.LogDir, corev1.HostPathDirectoryOrCreate}
}

// withFlags returns a component with the folders that its flags name.
func withFlags(flags map[string]string) component {
	c := component{ExtraArgs: arguments(flags)}
	for _, flag := range c.ExtraArgs {
		if dir, _ := nodeconfig.FolderOf(flag.Name, flag.Value); dir != "" && !slices.Contains(c.ExtraVolumes, mount(dir)) {
			c.ExtraVolumes = append(c.ExtraVolumes, mount(dir))
		}
	}
	return c
}

func apiServer(components nodeconfig.Components) component {
	server, flags := components.APIServer, map[string]string{}
	var claims []argument
	if components.EncryptSecrets {
		flags["encryption-provider-config"] = encryptionPath
	}
	if server.Audit != nil {
		maps.Copy(flags, map[string]string{
			"audit-policy-file": auditPolicyPath, "audit-log-path": nodeconfig.LogDir + "/audit.log",
			"audit-log-maxsize": "100", "audit-log-maxbackup": "10", "audit-log-maxage": "30",
		})
	}
	if oidc := server.OIDC; oidc != nil {
		maps.Copy(flags, map[string]string{
			"oidc-issuer-url": oidc.IssuerURL, "oidc-client-id": oidc.ClientID,
			"oidc-username-claim": oidc.UsernameClaim, "oidc-username-prefix": oidc.UsernamePrefix,
			"oidc-groups-claim": oidc.GroupsClaim, "oidc-groups-prefix": oidc.GroupsPrefix,
		})
		maps.DeleteFunc(flags, func(_, value string) bool { return value == "" })
		if oidc.CA != "" {
			flags["oidc-ca-file"] = issuerCAPath
		}
		for _, claim := range arguments(oidc.RequiredClaims) {
			claims = append(claims, argument{"oidc-required-claim", claim.Name + "=" + claim.Value})
		}
	}
	maps.Copy(flags, server.Args)
	// The user's list replaces kubeadm's, and would quietly let any kubelet edit any Node.
	const plugins, restriction = "enable-admission-plugins", "NodeRestriction"
	if enabled, set := flags[plugins]; strings.Contains(flags["disable-admission-plugins"], restriction) {
		flags[plugins] = enabled // even if empty, since the server refuses a plugin in both lists
	} else if set && !strings.Contains(enabled, restriction) {
		flags[plugins] = strings.TrimSuffix(restriction+","+enabled, ",")
	}
	c := withFlags(flags)
	if c.ExtraArgs = append(c.ExtraArgs, claims...); components.EncryptSecrets || server.OIDC != nil || server.Audit != nil {
		c.ExtraVolumes = append(c.ExtraVolumes, mount(apiServerDir))
	}
	return c
}

func (n *nodeup) writeAPIServerFiles(credentials nodeconfig.Credentials) (err error) {
	server := n.config.Components.APIServer
	if server.OIDC != nil && server.OIDC.CA != "" {
		err = files.Write(n.FS, issuerCAPath, []byte(server.OIDC.CA), 0o644)
	}
	if server.Audit != nil {
		err = errors.Join(err, writeJSON(n.FS, auditPolicyPath, auditv1.Policy{
			TypeMeta: metav1.TypeMeta{APIVersion: auditv1.SchemeGroupVersion.String(), Kind: "Policy"},
			Rules:    server.Audit.Rules, OmitStages: []auditv1.Stage{auditv1.StageRequestReceived},
		}))
	}
	if err != nil || !n.config.Components.EncryptSecrets {
		return err
	}
	// etcd stores the key's name beside each value, so it follows from the key alone.
	var keys []serverv1.Key
	hashes := strings.Fields(n.config.Trust[pki.Encryption])
	for i, key := range strings.Split(credentials.Keys[pki.Encryption], "\n") {
		if secret, err := base64.StdEncoding.DecodeString(key); err != nil || i >= len(hashes) || files.Hash(secret) != hashes[i] {
			return fmt.Errorf("the key of keyset %s is not the one that the node config names, and could not read the cluster's Secrets", pki.Encryption)
		}
		keys = append(keys, serverv1.Key{Name: hashes[i], Secret: key})
	}
	config, err := json.Marshal(serverv1.EncryptionConfiguration{
		TypeMeta: metav1.TypeMeta{APIVersion: "apiserver.config.k8s.io/v1", Kind: "EncryptionConfiguration"},
		Resources: []serverv1.ResourceConfiguration{{
			Resources: []string{"secrets"}, Providers: []serverv1.ProviderConfiguration{{Secretbox: &serverv1.SecretboxConfiguration{Keys: keys}}},
		}},
	})
	if err != nil {
		return err
	}
	return files.Write(n.FS, encryptionPath, config, 0o600)
}

// tryFlags runs program $2 in the image that the kubeadm config $1 has for it. It prints only the complaint, not the usage that follows.
const tryFlags = `config=$1 program=$2; shift
image=$(` + kubeadmPath + ` config images list --config "$config" | grep "/$program:") || exit
output=$(ctr --namespace k8s.io run --rm "$image" "flags-$$" "$@" 2>&1) || { echo "$output" | grep -E -m 3 'Error: |ctr: |flag provided|invalid .*flag'; exit 1; }`

// checkFlags finds a misspelt flag at once, which kubeadm would report minutes later as a control plane that is not healthy.
func (n *nodeup) checkFlags(ctx context.Context) error {
	const path = "/run/planner/images.yaml"
	programs := n.config.Components.Programs()
	if maps.DeleteFunc(programs, func(_ string, c nodeconfig.Component) bool { return len(c.Args) == 0 }); len(programs) == 0 {
		return nil
	}
	err := writeJSON(n.FS, path, n.clusterConfiguration())
	if err == nil {
		err = n.pullImages(ctx, path)
	}
	if err != nil {
		return err
	}
	for _, program := range slices.Sorted(maps.Keys(programs)) {
		command := []string{"sh", "-c", tryFlags, "sh", path, program}
		for _, flag := range arguments(programs[program].Args) {
			command = append(command, "--"+flag.Name+"="+flag.Value)
		}
		// With this the program parses its flags, and starts nothing.
		if n.Exec(ctx, append(command, "--version")...) != nil {
			err = errors.Join(err, cmp.Or(ctx.Err(), fmt.Errorf("%s does not take the args that the spec gives it; the log has its complaint", program)))
		}
	}
	return err
}
