package eks

import (
	"context"
	"fmt"
	"slices"

	sdk "github.com/aws/aws-sdk-go-v2/aws"
	ekssdk "github.com/aws/aws-sdk-go-v2/service/eks"

	"github.com/planner/planner/internal/providers/aws/awsapi"
	"github.com/planner/planner/tasks/aws"
)

// AddonAccounts are the service accounts of an add-on that take a role.
type AddonAccounts struct {
	Namespace string
	Names     []string
}

// FindAddonAccounts asks EKS for the service accounts of a version of an add-on. It is an error if EKS does not say.
func FindAddonAccounts(ctx context.Context, c *aws.Client, name, version string) (accounts AddonAccounts, _ error) {
	configuration, err := api(c).DescribeAddonConfiguration(ctx,
		&ekssdk.DescribeAddonConfigurationInput{AddonName: &name, AddonVersion: &version})
	if err != nil {
		return accounts, err
	}
	for _, identity := range configuration.PodIdentityConfiguration {
		accounts.Names = append(accounts.Names, sdk.ToString(identity.ServiceAccount))
	}
	slices.Sort(accounts.Names)
	offered, err := api(c).DescribeAddonVersions(ctx, &ekssdk.DescribeAddonVersionsInput{AddonName: &name})
	if awsapi.UnlessMissing(err) != nil {
		return accounts, err
	}
	for _, info := range awsapi.OrZero(offered).Addons {
		accounts.Namespace = sdk.ToString(info.DefaultNamespace)
	}
	if accounts.Namespace == "" || len(accounts.Names) == 0 {
		return accounts, fmt.Errorf("EKS does not say which service account %s uses, so its role would have to trust them all; "+
			"declare the role in serviceAccounts with create: false, and give the add-on that role's ARN", name)
	}
	return accounts, nil
}
