package cli

import (
	"github.com/spf13/cobra"

	"github.com/planner/planner/internal/providers/eks"
	"github.com/planner/planner/internal/state/environment"
)

func (a *app) eksTokenCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "token CLUSTER",
		Short:   "Print a short-lived login for an EKS cluster, as kubectl asks for it",
		Example: "  planner token shop --region eu-west-1",
		Args:    cobra.ExactArgs(1),
	}
	region := cmd.Flags().String("region", "", "the cluster's region")
	var login environment.AWSLogin
	cmd.Flags().StringVar(&login.Profile, "profile", "", "the AWS profile to use, in place of any keys in the environment")
	cmd.Flags().StringVar(&login.Role, "role", "", "the ARN of a role to assume")
	cmd.Flags().StringVar(&login.ExternalID, "external-id", "", "the external ID that the role asks for")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		variables, err := environment.Variables{}.WithAWS(login)
		if err != nil {
			return err
		}
		credential, err := eks.Token(cmd.Context(), variables, args[0], *region)
		if err != nil {
			return err
		}
		return printJSON(a.stdout, credential)
	}
	return cmd
}
