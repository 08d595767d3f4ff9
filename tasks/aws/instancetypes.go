package aws

import (
	"context"
	"slices"

	sdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/planner/planner/internal/providers/aws/awsapi"
	"github.com/planner/planner/internal/providers/aws/instancetype"
)

// FindInstanceTypes returns, by name, those of the types that the region has for amd64 or arm64.
func FindInstanceTypes(ctx context.Context, c *Client, names []string) (map[string]instancetype.Type, error) {
	byName := map[string]instancetype.Type{}
	distinct := slices.Compact(slices.Sorted(slices.Values(names)))
	for some := range slices.Chunk(distinct, 100) {
		in := &ec2.DescribeInstanceTypesInput{Filters: []types.Filter{awsapi.Filter("instance-type", some...)}}
		found, err := awsapi.Pages(ctx, c.ec2().DescribeInstanceTypes, in, &in.NextToken,
			func(page *ec2.DescribeInstanceTypesOutput) ([]types.InstanceTypeInfo, *string) {
				return page.InstanceTypes, page.NextToken
			})
		if err != nil {
			return nil, err
		}
		for _, info := range found {
			if t := readInstanceType(info); t.Arch != "" {
				byName[t.Name] = t
			}
		}
	}
	return byName, nil
}

func readInstanceType(info types.InstanceTypeInfo) instancetype.Type {
	network := awsapi.OrZero(info.NetworkInfo)
	t := instancetype.Type{
		Name:       string(info.InstanceType),
		CPUs:       sdk.ToInt32(awsapi.OrZero(info.VCpuInfo).DefaultVCpus),
		Interfaces: sdk.ToInt32(network.MaximumNetworkInterfaces),
		Addresses:  sdk.ToInt32(network.Ipv4AddressesPerInterface),
		EFACards:   sdk.ToInt32(awsapi.OrZero(network.EfaInfo).MaximumEfaInterfaces),
		Nitro:      info.Hypervisor != types.InstanceTypeHypervisorXen,
	}
	for _, card := range network.NetworkCards {
		if sdk.ToInt32(card.NetworkCardIndex) == sdk.ToInt32(network.DefaultNetworkCardIndex) {
			t.Interfaces = sdk.ToInt32(card.MaximumNetworkInterfaces)
		}
	}
	for _, architecture := range awsapi.OrZero(info.ProcessorInfo).SupportedArchitectures {
		if arch := goArch(string(architecture)); arch == "amd64" || arch == "arm64" {
			t.Arch = arch
		}
	}
	isNVIDIA := func(gpu types.GpuDeviceInfo) bool { return sdk.ToString(gpu.Manufacturer) == "NVIDIA" }
	switch {
	case slices.ContainsFunc(awsapi.OrZero(info.GpuInfo).Gpus, isNVIDIA):
		t.Accelerator = instancetype.NVIDIA
	case info.NeuronInfo != nil:
		t.Accelerator = instancetype.Neuron
	}
	return t
}
