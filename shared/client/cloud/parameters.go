package cloud

import (
	"context"
	"fmt"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/arn"
	"github.com/aws/aws-sdk-go-v2/service/ssm"
	"github.com/aws/aws-sdk-go-v2/service/ssm/types"

	"github.com/amiferry/amiferry/shared/client/awsconfig"
	"github.com/amiferry/amiferry/shared/finding"
)

func ssmIn(region string) func(*ssm.Options) { return func(o *ssm.Options) { o.Region = region } }

// Parameter reads an SSM parameter, without decryption. The name may end in
// :version or :label.
func (c *Client) Parameter(ctx context.Context, region, name string) (value string, found bool, err error) {
	r, found, err := c.Revision(ctx, region, name)
	return r.Value, found, err
}

// Revision is Parameter with its number and date.
func (c *Client) Revision(ctx context.Context, region, name string) (r Revision, found bool, err error) {
	out, err := c.ssm.GetParameter(ctx, &ssm.GetParameterInput{Name: &name}, ssmIn(region))
	if awsconfig.HasCode(err, "ParameterNotFound", "ParameterVersionNotFound") {
		return r, false, nil
	}
	explained := awsconfig.Explain("read parameter "+name+" in "+region, err)
	if awsconfig.HasCode(err, "AccessDeniedException") && arn.IsARN(name) {
		return r, false, because(explained, finding.AWSAccessDenied,
			"If the parameter is another account's, have its owner share it through AWS RAM, and accept the invitation. The caller also needs ssm:GetParameter.")
	} else if err != nil {
		return r, false, explained
	}
	return revisionOf(*out.Parameter), true, nil
}

// Parameters reads those of the named parameters that exist, ten to a call.
func (c *Client) Parameters(ctx context.Context, region string, names ...string) (map[string]string, error) {
	revisions, err := c.Revisions(ctx, region, names...)
	values := map[string]string{}
	for name, r := range revisions {
		values[name] = r.Value
	}
	return values, err
}

// Revision is a parameter's present value, and when it got it.
type Revision struct {
	Value string
	// Number counts the parameter's writes.
	Number int64
	// Modified is zero if SSM gives no date.
	Modified time.Time
}

func revisionOf(p types.Parameter) Revision {
	return Revision{Value: aws.ToString(p.Value), Number: p.Version, Modified: aws.ToTime(p.LastModifiedDate).UTC()}
}

// Revisions is Parameters with each one's number and date.
func (c *Client) Revisions(ctx context.Context, region string, names ...string) (map[string]Revision, error) {
	found, err := inChunks(names, 10, func(chunk []string) ([]types.Parameter, error) {
		out, err := c.ssm.GetParameters(ctx, &ssm.GetParametersInput{Names: chunk}, ssmIn(region))
		if err != nil {
			return nil, awsconfig.Explain("read parameters in "+region, err)
		}
		return out.Parameters, nil
	})
	revisions := map[string]Revision{}
	for _, p := range found {
		revisions[aws.ToString(p.Name)] = revisionOf(p)
	}
	return revisions, err
}

// maxVersions is how many versions of a parameter SSM keeps.
const maxVersions = 100

// FormerValues gives the values that a parameter held after a time and before its
// present revision, each with when it was last replaced.
func (c *Client) FormerValues(ctx context.Context, region, name string, present Revision, since time.Time) (map[string]time.Time, error) {
	former, replaced := map[string]time.Time{}, present.Modified
	for n := present.Number - 1; n > max(0, present.Number-maxVersions) && replaced.After(since); n-- {
		found, err := c.Revisions(ctx, region, fmt.Sprint(name, ":", n))
		if err != nil {
			return nil, err
		}
		for _, r := range found {
			if _, later := former[r.Value]; !later {
				former[r.Value] = replaced
			}
			replaced = r.Modified
		}
	}
	return former, nil
}

// PutImageParameter asks SSM to store an image id. SSM checks the id after it
// has answered, so only a later read shows whether the write held.
func (c *Client) PutImageParameter(ctx context.Context, region, name, imageID string) error {
	_, err := c.ssm.PutParameter(ctx, &ssm.PutParameterInput{
		Name: &name, Value: &imageID, Type: types.ParameterTypeString, DataType: aws.String("aws:ec2:image"), Overwrite: aws.Bool(true),
	}, ssmIn(region))
	return awsconfig.Explain("write parameter "+name+" in "+region, err)
}
