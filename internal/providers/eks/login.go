package eks

import (
	"context"
	"encoding/base64"
	"errors"
	"os"
	"os/exec"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	authv1 "k8s.io/client-go/pkg/apis/clientauthentication/v1"
	clientapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/planner/planner/internal/cluster"
	"github.com/planner/planner/internal/kube/kubeapi"
	"github.com/planner/planner/internal/providers/aws/awsapi"
	"github.com/planner/planner/internal/state/environment"
	ekstasks "github.com/planner/planner/tasks/eks"
)

// Kubeconfig returns one that holds no secret, and has kubectl run `planner token`.
func (b *backend) Kubeconfig(ctx context.Context, login kubeapi.Login) ([]byte, error) {
	if login.User != "" || login.Life != 0 {
		return nil, errors.New("EKS logs people in by their AWS credentials; give the user an entry in provider.eks.access")
	}
	server, ca, err := b.findServer(ctx)
	if err != nil {
		return nil, err
	}
	program, err := thisProgram()
	if err != nil {
		return nil, err
	}
	name := b.Client.Cluster
	command := &clientapi.ExecConfig{
		APIVersion:      authv1.SchemeGroupVersion.String(),
		Command:         program,
		Args:            []string{"token", name, "--region", b.Client.Region},
		InteractiveMode: clientapi.NeverExecInteractiveMode,
	}
	identity := b.Request.Environment.AWS()
	command.Args = append(command.Args, tokenFlags(identity)...)
	if profile := b.Request.Environment.Get("AWS_PROFILE"); profile != "" && identity.Profile == "" {
		command.Env = []clientapi.ExecEnvVar{{Name: "AWS_PROFILE", Value: profile}}
	}
	endpoint := &clientapi.Cluster{Server: server, CertificateAuthorityData: ca}
	return kubeapi.WriteKubeconfig(name, name, endpoint, &clientapi.AuthInfo{Exec: command})
}

// tokenFlags have `planner token` act as the spec does. AWS_PROFILE would not do, since keys in kubectl's environment outrank it.
func tokenFlags(identity environment.AWSLogin) (flags []string) {
	add := func(name, value string) {
		if value != "" {
			flags = append(flags, name, value)
		}
	}
	add("--profile", identity.Profile)
	add("--role", identity.Role)
	add("--external-id", identity.ExternalID)
	return flags
}

// thisProgram returns a path only if PATH lacks planner, so that the kubeconfig works on other hosts where it can.
func thisProgram() (string, error) {
	if _, err := exec.LookPath("planner"); err == nil {
		return "planner", nil
	}
	return os.Executable()
}

func (b *backend) CheckLogin(ctx context.Context) error {
	_, ca, err := b.findServer(ctx)
	if errors.Is(err, ekstasks.ErrNoControlPlane) {
		return cluster.ErrNotMade
	}
	if err != nil {
		return err
	}
	return kubeapi.Bind(ctx, b.Request.LoginConfig(), ca)
}

func (b *backend) findServer(ctx context.Context) (server string, ca []byte, _ error) {
	plane, err := ekstasks.FindControlPlane(ctx, b.Client)
	if err != nil {
		return "", nil, err
	}
	ca, err = base64.StdEncoding.DecodeString(plane.CA)
	return plane.Endpoint, ca, err
}

// Token returns a short-lived login for a cluster, in the form that kubectl asks for. An empty region is the SDK's.
func Token(ctx context.Context, env environment.Variables, clusterName, region string) (*authv1.ExecCredential, error) {
	config, err := awsapi.Load(ctx, env, region)
	if err != nil {
		return nil, err
	}
	if config.Region == "" {
		return nil, errors.New("no region is set; pass --region")
	}
	token, err := ekstasks.Login{Config: config, Cluster: clusterName}.Token()
	if err != nil {
		return nil, err
	}
	return &authv1.ExecCredential{
		TypeMeta: metav1.TypeMeta{APIVersion: authv1.SchemeGroupVersion.String(), Kind: "ExecCredential"},
		Status:   &authv1.ExecCredentialStatus{Token: token.AccessToken, ExpirationTimestamp: new(metav1.NewTime(token.Expiry))},
	}, nil
}
