package doctor

import (
	"context"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/kms"
	kmstypes "github.com/aws/aws-sdk-go-v2/service/kms/types"

	"github.com/amiferry/amiferry/shared/client/awsconfig"
	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/image"
)

// unencryptedRegions lists the regions that the config asks for unencrypted copies in.
func (d Doctor) unencryptedRegions() (regions []string) {
	for _, region := range d.Config.Regions() {
		if d.Config.Copies.Key(region) == image.KeyNone {
			regions = append(regions, region)
		}
	}
	return regions
}

// encryption matters because no call can opt out of encryption by default, and
// an image under the AWS-managed key cannot be shared.
func (d Doctor) encryption(ctx context.Context, region string) []finding.Finding {
	object := "encryption/" + region
	in := func(o *ec2.Options) { o.Region = region }
	setting, err := d.EC2.GetEbsEncryptionByDefault(ctx, &ec2.GetEbsEncryptionByDefaultInput{}, in)
	switch {
	case err != nil:
		return failed(object, awsconfig.Explain("read whether "+region+" encrypts by default", err))
	case !aws.ToBool(setting.EbsEncryptionByDefault):
		return passed(object, "Encryption by default is off, so copies.encrypted: false holds.")
	}
	const overridden = "Encryption by default is on, so copies are encrypted in spite of copies.encrypted: false."
	next := "Remove copies.encrypted: false, and set " + d.keySetting(region) + " to a key of your own that all who launch the copies may use."
	if !d.sharesIn(region) {
		return problem(object, finding.Warning, finding.DefaultEncryption, "Remove copies.encrypted: false, or turn encryption by default off.", overridden)
	}
	switch key, managed, err := d.defaultKey(ctx, region); {
	case err != nil:
		return failed(object, err)
	case managed:
		return problem(object, finding.Attention, finding.KeyNotShareable, next, overridden+" They get the AWS-managed key, so shareWith will fail.")
	default:
		return problem(object, finding.Warning, finding.DefaultEncryption, next, overridden+" They get the key %s, which the accounts in shareWith must be allowed to use.", key)
	}
}

func (d Doctor) sharesIn(region string) bool {
	return slices.ContainsFunc(d.Config.Mirrors, func(m config.Mirror) bool { return len(m.ShareWith) > 0 && slices.Contains(m.Regions, region) })
}

// defaultKey reads the region's default EBS key, and whether it is the AWS-managed one.
func (d Doctor) defaultKey(ctx context.Context, region string) (key string, managed bool, err error) {
	out, err := d.EC2.GetEbsDefaultKmsKeyId(ctx, &ec2.GetEbsDefaultKmsKeyIdInput{}, func(o *ec2.Options) { o.Region = region })
	if err != nil {
		return "", false, awsconfig.Explain("read the default EBS key of "+region, err)
	}
	key = aws.ToString(out.KmsKeyId)
	// Describing this alias would create its key, if nothing has used it yet.
	if strings.HasSuffix(key, "alias/aws/ebs") {
		return key, true, nil
	}
	described, err := d.Keys.DescribeKey(ctx, &kms.DescribeKeyInput{KeyId: &key}, func(o *kms.Options) { o.Region = region })
	if err != nil {
		return "", false, awsconfig.Explain("describe key "+key, err)
	}
	return key, described.KeyMetadata.KeyManager == kmstypes.KeyManagerTypeAws, nil
}
