package diagnose_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/amiferry/amiferry/shared/client/cloud"
	"github.com/amiferry/amiferry/shared/client/event"
	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/image"
	"github.com/amiferry/amiferry/shared/sim/ec2sim"
	"github.com/amiferry/amiferry/shared/sim/rig"
)

// AWS's own words.
const (
	keyDied       = "Instance became unhealthy while waiting for instance to be in InService state. Termination Reason: Client.InvalidKMSKey.InvalidState: The KMS key provided is in an incorrect state."
	olderKeyDied  = "Termination Reason: Client.InternalError: Client error on launch"
	notSubscribed = "In order to use this AWS Marketplace product you need to accept terms and subscribe. To do so please visit https://aws.amazon.com/marketplace/pp?sku=x"
	smallVolume   = "Volume of size 15GB is smaller than  snapshot 'snap-1', expect size >= 30GB"
	notInZone     = "Your requested instance type (c5.large) is not supported in your requested Availability Zone (eu-west-1d)."
	unsupported   = "The requested configuration is currently not supported. Please check the documentation for supported configurations."
	noCapacity    = "We currently do not have sufficient c5.large capacity in the Availability Zone you requested."
)

const (
	sound = "ami-0000000a"
	key   = "arn:aws:kms:eu-west-1:111122223333:key/images"
)

// setup is a group whose launch the boot check passes, unless a test edits it.
type setup struct {
	image    ec2sim.Image
	template cloud.Template
	zones    []string
	denied   string
}

func arrange(cfg config.Config, edit func(*setup)) *rig.Rig {
	s := setup{template: cloud.Template{Image: sound, InstanceType: "c5.large", Tags: kopsTags}}
	s.image.Ref, s.image.Boot = image.Ref{Region: rig.Region, ID: sound}, image.Boot{ENA: true, DataVolumes: []image.Volume{{Device: "/dev/xvdb", GiB: 30}}}
	if edit != nil {
		edit(&s)
	}
	r := rig.New(cfg)
	r.EC2.AddImage(s.image)
	r.EC2.AddTemplate(ec2sim.LaunchTemplate{ID: templateID, Name: nodes, Region: rig.Region, Versions: []cloud.Template{s.template}})
	r.EC2.AddGroup(rig.Region, cloud.Group{Name: nodes, Tags: kopsTags, Zones: s.zones, Launches: []cloud.Launch{{Template: cloud.TemplateRef{ID: templateID, Version: cloud.Latest}}}})
	if s.denied != "" {
		r.EC2.Fail(s.denied, "", 1, ec2sim.ErrDenied)
	}
	r.TakeEvents()
	return r
}

func underKey(s *setup) {
	s.image.Tags = image.Lineage{Source: image.Ref{Region: "us-east-1", ID: foreign}, Key: key}.AsTags()
}

func TestEachFailedLaunchOfAGroupIsToldOnce(t *testing.T) {
	const role, doubt = "AWSServiceRoleForAutoScaling", "could not confirm"
	for name, tc := range map[string]struct {
		said string
		edit func(*setup)
		want []string
	}{
		"the key of a copy":        {keyDied, underKey, []string{"LaunchKeyUnusable", key, role, "kms:CreateGrant"}},
		"the key of a snapshot":    {olderKeyDied, func(s *setup) { s.image.KMSKey = key }, []string{"LaunchKeyUnusable", key, role}},
		"the key of a volume":      {keyDied, func(s *setup) { s.template.Keys = []string{key} }, []string{key, role}},
		"a key that is not seen":   {keyDied, nil, []string{"default EBS key", role}},
		"a subscription":           {notSubscribed, nil, []string{"SubscriptionRequired", sound, "Accept the product's terms"}},
		"a data volume":            {smallVolume, func(s *setup) { s.template.VolumeGiB = map[string]int{"/dev/xvdb": 15} }, []string{"DataVolumeTooSmall", "/dev/xvdb to at least 30 GiB"}},
		"a volume, unconfirmed":    {smallVolume, nil, []string{"LaunchRefused", doubt, "Raise each volume", kopsSteps[0]}},
		"a zone":                   {notInZone, func(s *setup) { s.zones = []string{"eu-west-1d"} }, []string{"ZoneNotOffered", kopsSteps[0]}},
		"a zone, unconfirmed":      {notInZone, nil, []string{"LaunchRefused", doubt, "Leave out that zone"}},
		"the architecture":         {unsupported, func(s *setup) { s.image.Arch = image.Arm }, []string{"ArchitectureMismatch"}},
		"unsupported, unconfirmed": {unsupported, nil, []string{"LaunchRefused", sound + " on c5.large", "tenancy"}},
		"an unreadable group":      {unsupported, func(s *setup) { s.denied = "DescribeAutoScalingGroups" }, []string{"LaunchRefused", "A look-up failed"}},
		"an unreadable template":   {unsupported, func(s *setup) { s.denied = "DescribeLaunchTemplateVersions" }, []string{"LaunchRefused", "A look-up failed"}},
	} {
		for _, cfg := range []config.Config{configured, {}} {
			t.Run(fmt.Sprint(name, "/clusters=", len(cfg.Clusters)), func(t *testing.T) {
				r := arrange(cfg, tc.edit)
				wantOne(t, deliver(t, r, groupFailed(r, nodes, tc.said)), append(tc.want, tc.said, nodes)...)
				for range 3 {
					r.Clock.Advance(event.SweepInterval)
					wantOne(t, deliver(t, r, r.Events.Schedule(rig.Region)))
					if tc.edit == nil {
						wantOne(t, deliver(t, r, groupFailed(r, nodes, tc.said)))
					}
				}
			})
		}
	}
}

func TestGroupsThatShareAKeyShareAMessageUntilTheNextDay(t *testing.T) {
	r := arrange(configured, underKey)
	addGroup(r, rig.Region, "spot."+cluster, kopsTags)
	wantOne(t, deliver(t, r, sample(t, "asg-launch-key.json"), groupFailed(r, "spot."+cluster, keyDied)), key)
	r.Clock.Advance(24 * time.Hour)
	wantOne(t, deliver(t, r, groupFailed(r, nodes, keyDied)), key)
}

func TestAWatchedGroupsOtherFailuresAreTold(t *testing.T) {
	r := arrange(configured, nil)
	for range 2 {
		wantOne(t, deliver(t, r, groupFailed(r, nodes, noCapacity)), "WORTH KNOWING", "GroupLaunchBlocked", noCapacity)
		r.Clock.Advance(event.SweepInterval)
		wantOne(t, deliver(t, r, r.Events.Schedule(rig.Region), groupFailed(r, nodes, noCapacity)))
		r.Clock.Advance(7 * 24 * time.Hour)
	}
	wantOne(t, deliver(t, r, groupFailed(r, nodes, "The AMI needs NitroTPM.")), "LaunchRefused", "NitroTPM")
}

func TestOneWarningDoesNotHideAnotherFault(t *testing.T) {
	const noGroup = "The security group '%s' does not exist in VPC 'vpc-1'. Launching EC2 instance failed."
	r := arrange(configured, nil)
	for _, step := range []struct {
		said string
		news bool
	}{
		{noCapacity + " Choose eu-west-1a.", true},
		{strings.Replace(noCapacity, "c5.large", "m5.xlarge", 1) + " Choose eu-west-1b, eu-west-1c.", false},
		{fmt.Sprintf(noGroup, "sg-1"), true},
		{fmt.Sprintf(noGroup, "sg-2"), false},
		{noCapacity + " Choose eu-west-1a.", false},
	} {
		if texts := deliver(t, r, groupFailed(r, nodes, step.said)); step.news {
			wantOne(t, texts, "GroupLaunchBlocked", step.said)
		} else {
			wantOne(t, texts)
		}
		r.Clock.Advance(time.Hour)
	}
}

func TestAnUnconfirmedMisfitIsToldOnceItPersists(t *testing.T) {
	for _, said := range []string{
		"The architecture 'arm64' of the specified instance type does not match the architecture 'x86_64' of the specified AMI.",
		"ENA Express is not supported on the instance type c5.large. Launching EC2 instance failed.",
		"The image id '[ami-0000000a]' does not exist. Launching EC2 instance failed.",
	} {
		r := arrange(configured, nil)
		wantOne(t, deliver(t, r, groupFailed(r, nodes, said)))
		r.Clock.Advance(24 * time.Hour) // that one was cured, and does not count
		for failures := range 6 {
			if texts := deliver(t, r, groupFailed(r, nodes, said), r.Events.Schedule(rig.Region)); failures == 2 {
				wantOne(t, texts, "LaunchRefused", said, "could not confirm", "network features")
			} else {
				wantOne(t, texts)
			}
			r.Clock.Advance(event.SweepInterval)
		}
	}
}

func TestAThrottledLookRaisesNoAlarmThatNothingClears(t *testing.T) {
	r := arrange(configured, func(s *setup) { s.image.Arch = image.Arm })
	throttle := func(call ec2sim.Call, run func() error) error {
		if call.Action == "DescribeImages" {
			return ec2sim.ErrThrottled
		}
		return run()
	}
	r.EC2.Around = throttle
	wantOne(t, deliver(t, r, groupFailed(r, nodes, unsupported)))
	r.EC2.Around = nil
	wantOne(t, deliver(t, r, r.Events.Schedule(rig.Region)), "ArchitectureMismatch")

	r.EC2.Around = throttle
	r.Clock.Advance(2 * event.SweepInterval)
	wantOne(t, deliver(t, r, groupFailed(r, nodes, unsupported)), "LaunchRefused", "A look-up failed")
}

func TestThrottledLooksAtAGroupThatNothingSweepsAreToldOnlyInARow(t *testing.T) {
	r := arrange(config.Config{}, nil)
	r.EC2.Fail("DescribeImages", "", -1, ec2sim.ErrThrottled)
	failed := func() []string { return deliver(t, r, groupFailed(r, nodes, "The AMI needs NitroTPM.")) }
	for range 3 {
		r.Clock.Advance(24 * time.Hour)
		wantOne(t, failed())
	}
	r.Clock.Advance(event.SweepInterval)
	wantOne(t, failed(), "AWSUnavailable")
}

func TestFailedCalls(t *testing.T) {
	for _, tc := range []struct {
		code, said string
		cfg        config.Config
		want       []string
	}{
		{"OptInRequired", notSubscribed, config.Config{}, []string{"SubscriptionRequired", notSubscribed, sound}},
		{"InvalidBlockDeviceMapping", smallVolume, config.Config{}, []string{"LaunchRefused", smallVolume}},
		{"Unsupported", notInZone, configured, []string{"LaunchRefused", notInZone}},
		{"Unsupported", notInZone, config.Config{}, nil},
	} {
		r := arrange(tc.cfg, nil)
		call := json.RawMessage(fmt.Sprintf(`{"eventName": "RunInstances", "errorCode": "Client.%s", "errorMessage": %q,
			"requestParameters": {"launchTemplate": {"launchTemplateId": %q}}}`, tc.code, tc.said, templateID))
		wantOne(t, deliver(t, r, r.Events.Envelope(rig.Region, "aws.ec2", event.TypeAPICall, call)), tc.want...)
	}
}
