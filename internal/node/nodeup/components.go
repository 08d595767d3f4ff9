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

// mount gives a component a folder of the machine. Only the folder for logs is writable.
func mount(dir string) hostVolume {
	return hostVolume{
		Name:      "planner-" + path.Base(dir),
		HostPath:  dir,
		MountPath: dir,
		ReadOnly:  dir != nodeconfig.LogDir,
		PathType:  corev1.HostPathDirectoryOrCreate,
	}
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

// apiServer turns the spec's settings into kube-apiserver's flags and volumes. The user's own flags win.
func apiServer(components nodeconfig.Components) component {
	server := components.APIServer
	flags := map[string]string{}
	if components.Encrypts() {
		flags["encryption-provider-config"] = encryptionPath
	}
	if server.Audit != nil {
		flags["audit-policy-file"] = auditPolicyPath
		flags["audit-log-path"] = nodeconfig.LogDir + "/audit.log"
		flags["audit-log-maxsize"] = "100"
		flags["audit-log-maxbackup"] = "10"
		flags["audit-log-maxage"] = "30"
	}
	if server.OIDC != nil {
		maps.Copy(flags, oidcFlags(server.OIDC))
	}
	maps.Copy(flags, server.Args)
	keepNodeRestriction(flags)

	c := withFlags(flags)
	if server.OIDC != nil {
		// This flag repeats, so it cannot be in the map.
		for _, claim := range arguments(server.OIDC.RequiredClaims) {
			c.ExtraArgs = append(c.ExtraArgs, argument{"oidc-required-claim", claim.Name + "=" + claim.Value})
		}
	}
	if components.Encrypts() || server.OIDC != nil || server.Audit != nil {
		c.ExtraVolumes = append(c.ExtraVolumes, mount(apiServerDir))
	}
	return c
}

func oidcFlags(oidc *nodeconfig.OIDC) map[string]string {
	flags := map[string]string{
		"oidc-issuer-url":      oidc.IssuerURL,
		"oidc-client-id":       oidc.ClientID,
		"oidc-username-claim":  oidc.UsernameClaim,
		"oidc-username-prefix": oidc.UsernamePrefix,
		"oidc-groups-claim":    oidc.GroupsClaim,
		"oidc-groups-prefix":   oidc.GroupsPrefix,
	}
	maps.DeleteFunc(flags, func(_, value string) bool { return value == "" })
	if oidc.CA != "" {
		flags["oidc-ca-file"] = issuerCAPath
	}
	return flags
}

// keepNodeRestriction adds that admission plugin to the user's list, unless the user disables it by name.
// The user's list replaces kubeadm's, and would otherwise quietly let any kubelet edit any Node.
func keepNodeRestriction(flags map[string]string) {
	const flag, plugin = "enable-admission-plugins", "NodeRestriction"
	enabled, isSet := flags[flag]
	switch {
	case strings.Contains(flags["disable-admission-plugins"], plugin):
		// Even an empty list replaces kubeadm's. The server refuses a plugin that is in both lists.
		flags[flag] = enabled
	case isSet && !strings.Contains(enabled, plugin):
		flags[flag] = strings.TrimSuffix(plugin+","+enabled, ",")
	}
}

// writeAPIServerFiles writes the files that the flags from apiServer name.
func (n *nodeup) writeAPIServerFiles(credentials nodeconfig.Credentials) error {
	server := n.config.Components.APIServer
	if server.OIDC != nil && server.OIDC.CA != "" {
		if err := files.Write(n.FS, issuerCAPath, []byte(server.OIDC.CA), 0o644); err != nil {
			return err
		}
	}
	if server.Audit != nil {
		policy := auditv1.Policy{
			TypeMeta:   metav1.TypeMeta{APIVersion: auditv1.SchemeGroupVersion.String(), Kind: "Policy"},
			Rules:      server.Audit.Rules,
			OmitStages: []auditv1.Stage{auditv1.StageRequestReceived},
		}
		if err := writeJSON(n.FS, auditPolicyPath, policy); err != nil {
			return err
		}
	}
	if !n.config.Components.Encrypts() {
		return nil
	}
	return n.writeEncryptionConfig(credentials)
}

func (n *nodeup) writeEncryptionConfig(credentials nodeconfig.Credentials) error {
	var keys []serverv1.Key
	hashes := strings.Fields(n.config.Trust[pki.Encryption])
	for i, key := range strings.Split(credentials.Keys[pki.Encryption], "\n") {
		secret, err := base64.StdEncoding.DecodeString(key)
		if err != nil || i >= len(hashes) || files.Hash(secret) != hashes[i] {
			return fmt.Errorf("the key of keyset %s is not the one that the node config names, and could not read the cluster's Secrets",
				pki.Encryption)
		}
		// etcd stores the key's name beside each value, so the name must follow from the key alone.
		keys = append(keys, serverv1.Key{Name: hashes[i], Secret: key})
	}
	// The server writes with the first provider, and reads with any.
	providers := []serverv1.ProviderConfiguration{{Secretbox: &serverv1.SecretboxConfiguration{Keys: keys}}}
	plain := serverv1.ProviderConfiguration{Identity: &serverv1.IdentityConfiguration{}}
	switch n.config.PlainSecrets {
	case nodeconfig.WritePlain:
		providers = slices.Insert(providers, 0, plain)
	case nodeconfig.ReadPlain:
		providers = append(providers, plain)
	}
	config, err := json.Marshal(serverv1.EncryptionConfiguration{
		TypeMeta: metav1.TypeMeta{APIVersion: "apiserver.config.k8s.io/v1", Kind: "EncryptionConfiguration"},
		Resources: []serverv1.ResourceConfiguration{{
			Resources: []string{"secrets"},
			Providers: providers,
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
output=$(ctr --namespace k8s.io run --rm "$image" "flags-$$" "$@" 2>&1) ||
  { echo "$output" | grep -E -m 3 'Error: |ctr: |flag provided|invalid .*flag'; exit 1; }`

// checkFlags finds a misspelt flag at once. kubeadm would report it minutes later, as a control plane that is not healthy.
func (n *nodeup) checkFlags(ctx context.Context) error {
	const path = "/run/planner/images.yaml"
	programs := n.config.Components.Programs()
	maps.DeleteFunc(programs, func(_ string, c nodeconfig.Component) bool { return len(c.Args) == 0 })
	if len(programs) == 0 {
		return nil
	}
	if err := writeJSON(n.FS, path, n.clusterConfiguration()); err != nil {
		return err
	}
	if err := n.pullImages(ctx, path); err != nil {
		return err
	}
	var errs []error
	for _, program := range slices.Sorted(maps.Keys(programs)) {
		command := []string{"sh", "-c", tryFlags, "sh", path, program}
		for _, flag := range arguments(programs[program].Args) {
			command = append(command, "--"+flag.Name+"="+flag.Value)
		}
		// With --version the program parses its flags, and starts nothing.
		command = append(command, "--version")
		if err := n.Exec(ctx, command...); err != nil {
			refused := fmt.Errorf("%s does not take the args that the spec gives it; the log has its complaint", program)
			errs = append(errs, cmp.Or(ctx.Err(), refused))
		}
	}
	return errors.Join(errs...)
}
