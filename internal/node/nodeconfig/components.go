package nodeconfig

import (
	"encoding/json"
	"path"
	"regexp"
	"slices"
	"strings"

	auditv1 "k8s.io/apiserver/pkg/apis/audit/v1"

	"github.com/planner/planner/internal/state/pki"
)

// The folders of a machine that a component's flags may name: one to read from, and one to write to.
const (
	FilesDir = "/etc/planner/files"
	LogDir   = "/var/log/kubernetes"
)

// DefaultIssuer is the issuer of service-account tokens that kubeadm sets.
// A Component holds the settings of one program.
// Resources are the requests and limits of a program's container.
// Keysets returns the keysets whose private keys a control plane gets.
const DefaultIssuer = "https://kubernetes.default.svc.cluster.local"

var pathFlag = regexp.MustCompile(`(file|path|config|dir)$`)

// FolderOf returns FilesDir or LogDir for a flag that names a path in it, and whether the flag names a path at all.
func FolderOf(flag, value string) (folder string, isPath bool) {
	for _, folder := range []string{FilesDir, LogDir} {
		if strings.HasPrefix(path.Clean(value)+"/", folder+"/") {
			return folder, true
		}
	}
	return "", pathFlag.MatchString(flag) && strings.HasPrefix(value, "/")
}

// Components are the settings of the control plane's programs. The spec has them in the same form.
type Components struct {
	APIServer         APIServer `json:"apiServer,omitzero" doc:"kube-apiserver's settings." change:"machines"`
	ControllerManager Component `json:"controllerManager,omitzero" doc:"kube-controller-manager's." change:"machines"`
	Scheduler         Component `json:"scheduler,omitzero" doc:"kube-scheduler's." change:"machines"`
	Etcd              Component `json:"etcd,omitzero" doc:"etcd's." change:"machines"`
	EncryptSecrets    bool      `json:"encryptSecrets,omitempty" doc:"etcd holds Secrets encrypted." default:"false" change:"fixed"`
}

// A Component is one program.
type Component struct {
	Args      map[string]string `json:"args,omitempty" doc:"Flags, without their dashes. They appear in plans."`
	Resources Resources         `json:"resources,omitzero" doc:"Those of its pod."`
}

// Resources are those of a program's container.
type Resources struct {
	Requests Amounts `json:"requests,omitzero" doc:"What is set aside for it."`
	Limits   Amounts `json:"limits,omitzero" doc:"What it may use."`
}

// Amounts are Kubernetes quantities.
type Amounts struct {
	CPU    string `json:"cpu,omitempty" doc:"A quantity, such as 500m."`
	Memory string `json:"memory,omitempty" doc:"A quantity, such as 1Gi."`
}

// Programs returns each Component, by the name of its program.
func (c Components) Programs() map[string]Component {
	return map[string]Component{
		"kube-apiserver":          c.APIServer.Component,
		"kube-controller-manager": c.ControllerManager,
		"kube-scheduler":          c.Scheduler,
		"etcd":                    c.Etcd,
	}
}

// APIServer is the Component with settings that need files or certificates.
type APIServer struct {
	Component
	CertificateNames []string `json:"certificateNames,omitempty" doc:"More host names and addresses for its certificate."`
	OIDC             *OIDC    `json:"oidc,omitempty" doc:"Login through an identity provider."`
	Audit            *Audit   `json:"audit,omitempty" doc:"Logs requests to /var/log/kubernetes/audit.log on each control plane."`
}

// OIDC lets people log in with an identity provider's tokens.
type OIDC struct {
	IssuerURL      string            `json:"issuerURL" doc:"The provider's https URL." default:"required"`
	ClientID       string            `json:"clientID" doc:"Whom tokens must be issued for." default:"required"`
	UsernameClaim  string            `json:"usernameClaim,omitempty" doc:"The claim that names the user." default:"sub"`
	UsernamePrefix string            `json:"usernamePrefix,omitempty" doc:"Put before each user's name."`
	GroupsClaim    string            `json:"groupsClaim,omitempty" doc:"The claim that lists the user's groups."`
	GroupsPrefix   string            `json:"groupsPrefix,omitempty" doc:"Put before each group's name."`
	RequiredClaims map[string]string `json:"requiredClaims,omitempty" doc:"Claims that a token must have, with their values."`
	CA             string            `json:"ca,omitempty" doc:"The PEM that the provider's certificate is checked against." default:"the machine's roots"`
}

// Audit logs requests. The first rule that matches one decides how much of it.
type Audit struct {
	Rules []auditv1.PolicyRule `json:"rules,omitempty" doc:"Those of an audit policy." default:"the metadata of every request"`
}

// Keysets returns those whose private keys a control plane gets.
func (c Components) Keysets() []string {
	if c.EncryptSecrets {
		return append(slices.Clone(pki.ControlPlaneKeysets), pki.Encryption)
	}
	return pki.ControlPlaneKeysets
}

// Normalised returns the components in the one form that they are hashed in, so that `args: {}` replaces no machine.
func (c Components) Normalised() (normal Components, err error) {
	c.APIServer.CertificateNames = slices.Compact(slices.Sorted(slices.Values(c.APIServer.CertificateNames)))
	data, err := json.Marshal(c)
	if err != nil {
		return normal, err
	}
	err = json.Unmarshal(data, &normal)
	return normal, err
}
