package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/amiferry/amiferry/shared/app/fleet"
	"github.com/amiferry/amiferry/shared/cluster/kops"
	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/image"
	"github.com/amiferry/amiferry/shared/input"
	"github.com/amiferry/amiferry/shared/job/bootcheck"
)

// awsCheckFlags are check's flags for images on AWS.
type awsCheckFlags struct {
	image, region, account string
	kubernetes             string
	instanceTypes, zones   []string
	rootGiB                int
}

func (f *awsCheckFlags) register(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&f.image, "image", "", "check this `image`: an id, ssm:PARAMETER, OWNER/NAME or a name of your own")
	flags.StringSliceVar(&f.instanceTypes, "instance-type", nil, "the instance `types` that --image must boot")
	flags.StringSliceVar(&f.zones, "zone", nil, "the availability `zones` that must offer each --instance-type")
	flags.IntVar(&f.rootGiB, "root-volume-size", 0, "the size of the root volume for --image, in `GiB`")
	flags.StringVar(&f.kubernetes, "kubernetes-version", "", "check Karpenter's pins against this `version` of Kubernetes, such as 1.35")
	flags.StringVar(&f.region, "region", "", "the `region` of --image, and of manifests that do not state theirs")
	flags.StringVar(&f.account, "account", "", "check in the member account with this `id` (default: that of --cluster, or of a kops manifest's cluster, or the hub)")
}

// wantsImage reports whether any flag is set that only checkImage reads.
func (f awsCheckFlags) wantsImage() bool {
	return f.image != "" || len(f.instanceTypes) > 0 || len(f.zones) > 0 || f.rootGiB != 0
}

// givenRegion is "" if the flag is not set.
func (f awsCheckFlags) givenRegion() (string, error) {
	if f.region == "" {
		return "", nil
	}
	region, err := image.ParseRegion(f.region)
	if err != nil {
		return "", fmt.Errorf("--region: %w", err)
	}
	return region, nil
}

// subject has no region if neither --region nor --zone gives one.
func (f awsCheckFlags) subject() (s bootcheck.Subject, err error) {
	s = bootcheck.Subject{RootGiB: f.rootGiB, ParameterPrefix: kops.ParameterPrefix}
	for _, name := range f.instanceTypes {
		s.AddType(strings.ToLower(name), "")
	}
	switch {
	case f.image == "":
		return s, errors.New("--image is missing; name the image to check, such as --image ami-0123456789abcdef0")
	case len(s.Types) == 0:
		return s, errors.New("--instance-type is missing; name the types to check, such as --instance-type c5.large,m5.large")
	case f.rootGiB < 0:
		return s, errors.New("--root-volume-size: give a size in GiB, such as 128")
	}
	s.Image, err = kops.ParseImage(f.image)
	if id, idErr := image.ParseID(f.image); idErr == nil || s.Image.ID != "" {
		s.Image, err = bootcheck.Source{ID: id}, idErr
	}
	if err != nil {
		return s, fmt.Errorf("--image: %w", err)
	}
	s.Object = "image/" + strings.TrimPrefix(s.Image.String(), "/") // a parameter starts with a slash
	if s.Region, err = f.givenRegion(); err != nil {
		return s, err
	}
	for _, zone := range f.zones {
		zone = strings.ToLower(strings.TrimSpace(zone))
		region := image.RegionOfZone(zone)
		s.Region = cmp.Or(s.Region, region)
		if region == "" || region == zone || region != s.Region {
			return s, fmt.Errorf("--zone: %q is not a zone of the region; write it like %sa", zone, cmp.Or(s.Region, "eu-west-1"))
		}
		s.Zones = append(s.Zones, zone)
	}
	return s, nil
}

// checkIn gives the account and the place that the flags choose.
func (a *app) checkIn(ctx context.Context, flags awsCheckFlags) (account, place, error) {
	acct, err := a.account(ctx)
	if err != nil {
		return acct, place{}, err
	}
	in, err := a.place(acct.config, flags.account)
	return acct, in, err
}

// checkImage checks --image against each --instance-type.
func (a *app) checkImage(ctx context.Context, flags awsCheckFlags) ([]finding.Finding, error) {
	s, err := flags.subject()
	if err != nil {
		return nil, err
	}
	acct, in, err := a.checkIn(ctx, flags)
	if err != nil {
		return nil, err
	}
	if s.Region = cmp.Or(s.Region, in.region, acct.aws.Region, acct.config.Region); s.Region == "" {
		return nil, errors.New("the region is unknown; give --region, or set AWS_REGION")
	}
	findings, _, err := acct.org.In(in.account).Checker.Check(ctx, []bootcheck.Subject{s})
	if err == nil {
		findings = append(findings, acct.fleet.CheckDenied(ctx, in.account, a.clusterName, []bootcheck.Subject{s})...)
	}
	return finding.InAccount(in.account, findings), err
}

// checkAWSManifests does not touch AWS unless a manifest names an image there.
func (a *app) checkAWSManifests(ctx context.Context, manifests []input.Manifest, flags awsCheckFlags) ([]finding.Finding, error) {
	if !slices.ContainsFunc(manifests, fleet.Knows) {
		return nil, nil
	}
	region, err := flags.givenRegion()
	if err != nil {
		return nil, err
	}
	acct, in, err := a.checkIn(ctx, flags)
	if err != nil {
		return nil, err
	}
	findings, err := acct.fleet.CheckManifests(ctx, manifests, cmp.Or(region, in.region), a.clusterName, func(cluster string) string {
		if entry, configured := acct.config.Cluster(cluster); configured && !in.named {
			return entry.Account
		}
		return in.account
	})
	if err != nil {
		return nil, err
	}
	targeted, err := a.checkForTarget(ctx, acct, in, manifests, flags)
	return append(targeted, findings...), err
}
