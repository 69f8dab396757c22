package cloud

import (
	"context"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
)

// MaxReferenceIDs is how many images EC2 looks for in one call.
const MaxReferenceIDs = 10

// Reference is a resource that names an image.
type Reference struct{ ImageID, ARN string }

// References lists the instances that are not terminated, launch templates of any
// version, SSM parameters and Image Builder recipes that name the images.
func (c *Client) References(ctx context.Context, region string, imageIDs ...string) ([]Reference, error) {
	// Not IncludeAllResourceTypes: a type that AWS adds would need rights that the role lacks.
	resources := []types.ResourceTypeRequest{
		{ResourceType: types.ImageReferenceResourceTypeEc2Instance, ResourceTypeOptions: []types.ResourceTypeOption{
			{OptionName: types.ImageReferenceOptionNameStateName, OptionValues: NotTerminated().Values},
		}},
		{ResourceType: types.ImageReferenceResourceTypeEc2LaunchTemplate, ResourceTypeOptions: []types.ResourceTypeOption{
			{OptionName: types.ImageReferenceOptionNameVersionDepth, OptionValues: []string{"10000"}},
		}},
		{ResourceType: types.ImageReferenceResourceTypeSsmParameter},
		{ResourceType: types.ImageReferenceResourceTypeImageBuilderImageRecipe},
		{ResourceType: types.ImageReferenceResourceTypeImageBuilderContainerRecipe},
	}
	return inChunks(imageIDs, MaxReferenceIDs, func(chunk []string) ([]Reference, error) {
		pages := ec2.NewDescribeImageReferencesPaginator(c.ec2, &ec2.DescribeImageReferencesInput{ImageIds: chunk, ResourceTypes: resources})
		return collect(ctx, "look up what refers to images in "+region, pages, in(region), func(page *ec2.DescribeImageReferencesOutput) []Reference {
			return convert(page.ImageReferences, func(r types.ImageReference) Reference {
				return Reference{ImageID: aws.ToString(r.ImageId), ARN: aws.ToString(r.Arn)}
			})
		})
	})
}
