package cloud

import (
	"context"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/amiferry/amiferry/shared/image/compat"
)

// InstanceTypes describes the named types that the region offers, with their
// zones. It asks by filter, so that one unknown name does not fail the call.
func (c *Client) InstanceTypes(ctx context.Context, region string, names ...string) (compat.Types, error) {
	names = slices.DeleteFunc(slices.Clone(names), func(name string) bool { return name == "" || strings.ContainsAny(name, "*?") })
	list, err := inChunks(names, maxFilterValues, func(chunk []string) ([]compat.InstanceType, error) {
		return c.instanceTypes(ctx, region, filters(Filter{Name: "instance-type", Values: chunk}))
	})
	return compat.Index(list), err
}

// AllInstanceTypes describes every type that the region offers. It takes a
// dozen calls, so it is for suggesting other types, not for every sweep.
func (c *Client) AllInstanceTypes(ctx context.Context, region string) (compat.Types, error) {
	list, err := c.instanceTypes(ctx, region, nil)
	return compat.Index(list), err
}

func (c *Client) instanceTypes(ctx context.Context, region string, match []types.Filter) ([]compat.InstanceType, error) {
	offerings := ec2.NewDescribeInstanceTypeOfferingsPaginator(c.ec2, &ec2.DescribeInstanceTypeOfferingsInput{
		LocationType: types.LocationTypeAvailabilityZone, Filters: match,
	})
	offered, err := collect(ctx, "look up instance type offerings in "+region, offerings, in(region), func(page *ec2.DescribeInstanceTypeOfferingsOutput) []types.InstanceTypeOffering {
		return page.InstanceTypeOfferings
	})
	if err != nil {
		return nil, err
	}
	zones := map[types.InstanceType][]string{}
	for _, o := range offered {
		zones[o.InstanceType] = append(zones[o.InstanceType], aws.ToString(o.Location))
	}
	pages := ec2.NewDescribeInstanceTypesPaginator(c.ec2, &ec2.DescribeInstanceTypesInput{Filters: match})
	return collect(ctx, "look up instance types in "+region, pages, in(region), func(page *ec2.DescribeInstanceTypesOutput) []compat.InstanceType {
		return convert(page.InstanceTypes, func(t types.InstanceTypeInfo) compat.InstanceType { return instanceTypeOf(t, zones[t.InstanceType]) })
	})
}

func instanceTypeOf(in types.InstanceTypeInfo, zones []string) compat.InstanceType {
	t := compat.InstanceType{
		Name:           string(in.InstanceType),
		Current:        aws.ToBool(in.CurrentGeneration),
		Accelerated:    in.GpuInfo != nil || in.InferenceAcceleratorInfo != nil || in.FpgaInfo != nil || in.NeuronInfo != nil,
		BootModes:      asStrings(in.SupportedBootModes),
		Virtualization: asStrings(in.SupportedVirtualizationTypes),
		RootDevices:    asStrings(in.SupportedRootDeviceTypes),
		Zones:          slices.Sorted(slices.Values(zones)),
	}
	if in.ProcessorInfo != nil {
		t.Architectures = asStrings(in.ProcessorInfo.SupportedArchitectures)
	}
	if in.NetworkInfo != nil {
		t.NeedsENA = in.NetworkInfo.EnaSupport == types.EnaSupportRequired
	}
	if in.EbsInfo != nil {
		t.NeedsNVMe = in.EbsInfo.NvmeSupport == types.EbsNvmeSupportRequired
	}
	if in.VCpuInfo != nil {
		t.VCPUs = int(aws.ToInt32(in.VCpuInfo.DefaultVCpus))
	}
	if in.MemoryInfo != nil {
		t.MemoryMiB = int(aws.ToInt64(in.MemoryInfo.SizeInMiB))
	}
	return t
}
