package cli

import (
	"context"
	"encoding/base64"
	"errors"
	"os"
	"os/exec"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	authv1 "k8s.io/client-go/pkg/apis/clientauthentication/v1"
	clientapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/planner/planner/internal/kube/kubeapi"
	"github.com/planner/planner/internal/providers/aws/awsapi"
	"github.com/planner/planner/internal/state/environment"
	"github.com/planner/planner/tasks/aws"
	"github.com/planner/planner/tasks/eks"
)

func (a *app) tokenCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "token CLUSTER", Short: "Print a short-lived login for an EKS cluster, as kubectl asks for it",
		Example: "  planner token shop --region eu-west-1", Args: cobra.ExactArgs(1),
	}
	region := cmd.Flags().String("region", "", "the cluster's region")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		config, err := awsapi.Load(cmd.Context(), environment.Variables{}, *region)
		if err != nil {
			return err
		} else if config.Region == "" {
			return errors.New("no region is set; pass --region")
		}
		token, err := eks.Login{Config: config, Cluster: args[0]}.Token()
		if err != nil {
			return err
		}
		return printJSON(a.stdout, authv1.ExecCredential{
			TypeMeta: metav1.TypeMeta{APIVersion: authv1.SchemeGroupVersion.String(), Kind: "ExecCredential"},
			Status:   &authv1.ExecCredentialStatus{Token: token.AccessToken, ExpirationTimestamp: new(metav1.NewTime(token.Expiry))},
		})
	}
	return cmd
}

// eksKubeconfig holds no secret. It names this program by its path only if PATH lacks it.
func eksKubeconfig(ctx context.Context, c *aws.Client) ([]byte, error) {
	plane, err := eks.FindControlPlane(ctx, c)
	if err != nil {
		return nil, err
	}
	login := &clientapi.ExecConfig{
		APIVersion: authv1.SchemeGroupVersion.String(), Command: "planner", Args: []string{"token", c.Cluster, "--region", c.Region}, InteractiveMode: clientapi.NeverExecInteractiveMode,
	}
	if _, err := exec.LookPath(login.Command); err != nil {
		if login.Command, err = os.Executable(); err != nil {
			return nil, err
		}
	}
	if profile := os.Getenv("AWS_PROFILE"); profile != "" {
		login.Env = []clientapi.ExecEnvVar{{Name: "AWS_PROFILE", Value: profile}}
	}
	ca, err := base64.StdEncoding.DecodeString(plane.CA)
	if err != nil {
		return nil, err
	}
	return kubeapi.WriteKubeconfig(c.Cluster, c.Cluster, &clientapi.Cluster{Server: plane.Endpoint, CertificateAuthorityData: ca}, &clientapi.AuthInfo{Exec: login})
}
