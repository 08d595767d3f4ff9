package eks

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"strconv"

	sdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/planner/planner/internal/providers/aws/awsapi"
	"github.com/planner/planner/tasks/aws"
)

// A FoundTemplate is one version of someone else's launch template.
type FoundTemplate struct {
	Version, Image, InstanceType string
	UserData                     []byte
}

// FindManagedTemplate looks one up, and refuses what EKS does not take in a managed group's. An empty version is its default one.
func FindManagedTemplate(ctx context.Context, c *aws.Client, id, version string) (FoundTemplate, error) {
	version = cmp.Or(version, "$Default")
	found, err := ec2.NewFromConfig(c.Config).DescribeLaunchTemplateVersions(ctx, &ec2.DescribeLaunchTemplateVersionsInput{LaunchTemplateId: &id, Versions: []string{version}})
	if len(awsapi.OrZero(found).LaunchTemplateVersions) == 0 {
		return FoundTemplate{}, cmp.Or(awsapi.UnlessMissing(err), fmt.Errorf("there is no version %s of a launch template %s in %s", version, id, c.Region))
	}
	data := awsapi.OrZero(found.LaunchTemplateVersions[0].LaunchTemplateData)
	template := FoundTemplate{Version: strconv.FormatInt(*found.LaunchTemplateVersions[0].VersionNumber, 10), Image: sdk.ToString(data.ImageId), InstanceType: string(data.InstanceType)}
	template.UserData, _ = base64.StdEncoding.DecodeString(sdk.ToString(data.UserData)) // EC2 has checked it
	forbid := func(present bool, what, instead string) {
		if present {
			err = errors.Join(err, fmt.Errorf("EKS refuses a template with %s, which version %s of %s has; %s", what, template.Version, id, instead))
		}
	}
	forbid(data.IamInstanceProfile != nil, "an instance profile", "give the group its role instead")
	forbid(data.InstanceRequirements != nil, "instance requirements", "give the group its machine types instead")
	forbid(data.InstanceInitiatedShutdownBehavior != "", "a shutdown behaviour", "remove it")
	forbid(sdk.ToBool(awsapi.OrZero(data.HibernationOptions).Configured), "hibernation", "remove it")
	forbid(awsapi.OrZero(data.InstanceMarketOptions).MarketType == types.MarketTypeSpot, "spot options", "make the group a spot one instead")
	for _, card := range data.NetworkInterfaces {
		forbid(card.SubnetId != nil, "a subnet", "give the group its subnets instead")
	}
	forbid(len(data.NetworkInterfaces) > 0 && len(data.SecurityGroupIds)+len(data.SecurityGroups) > 0, "security groups beside a network interface", "move them onto the interface")
	return template, err
}
