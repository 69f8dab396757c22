package diagnose

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/amiferry/amiferry/shared/app/incident"
	"github.com/amiferry/amiferry/shared/client/event"
	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/image"
	"github.com/amiferry/amiferry/shared/job/bootcheck"
)

// failure is a failed launch, and whose it is.
type failure struct {
	event.LaunchFailed
	region  string
	cluster owner
	// configured is set if the cluster is in the config.
	configured bool
}

// checkable reports whether the boot check can show the cause.
func (f failure) checkable() bool {
	return !slices.Contains([]event.Fault{event.FaultKey, event.FaultSubscription, event.FaultOther}, f.Fault())
}

// confirms reports whether a finding is the cause that AWS gave.
func (f failure) confirms(seen finding.Finding) bool {
	if f.Group != "" && !strings.HasPrefix(seen.Object+"/", bootcheck.GroupObject(f.Group)+"/") {
		return false
	}
	switch f.Fault() {
	case event.FaultVolume:
		return seen.Reason == finding.RootVolumeTooSmall || seen.Reason == finding.DataVolumeTooSmall
	case event.FaultZone:
		return seen.Reason == finding.ZoneNotOffered || seen.Reason == finding.InstanceTypeNotOffered
	}
	return f.checkable() && seen.State == finding.Attention && !unread(seen)
}

// unread reports whether a finding is about a look-up that failed.
func unread(f finding.Finding) bool {
	return slices.Contains([]finding.Reason{finding.AWSAccessDenied, finding.AWSUnavailable, finding.RegionDisabled, finding.UnexpectedError}, f.Reason)
}

// quoteIn adds AWS's words to the first finding that confirms them, if there is one.
func (f failure) quoteIn(findings []finding.Finding) (confirmed bool) {
	i := slices.IndexFunc(findings, f.confirms)
	if i >= 0 {
		findings[i].Message += f.quote()
	}
	return i >= 0
}

func (f failure) quote() string {
	if f.Message == "" {
		return ""
	}
	return ` AWS said: "` + finding.Plain(f.Message) + `"`
}

// unconfirmed reports a failure on AWS's word. It has a scope of its own: a
// sweep cannot see the fault, and would call it cleared.
func (d Diagnoser) unconfirmed(ctx context.Context, f failure, subjects []bootcheck.Subject, seen incident.Report) incident.Report {
	var s bootcheck.Subject
	if len(subjects) > 0 {
		s = d.advise(subjects[0])
	}
	told := finding.Finding{
		Cluster: f.cluster.settings.Name, Object: "launch/" + f.region, Reason: finding.LaunchRefused, State: finding.Attention,
		Message: f.what(subjects) + f.quote(),
	}
	// The key and the subscription go with the image, so one message serves all that launch it.
	if ofImage := f.Fault() == event.FaultKey || f.Fault() == event.FaultSubscription; len(subjects) > 0 && (ofImage || f.Group == "") {
		told.Object += "/" + s.Image.String()
	} else if f.Group != "" {
		told.Object = bootcheck.GroupObject(f.Group)
	}
	scope := fmt.Sprintf("unconfirmed/%s/%s", cmp.Or(told.Cluster, f.Group), f.Fault())

	switch f.Fault() {
	case event.FaultKey:
		told.Reason, told.Next = finding.LaunchKeyUnusable, f.keyAdvice(d.keys(ctx, subjects))
	case event.FaultSubscription:
		told.Reason = finding.SubscriptionRequired
		told.Next = "Accept the product's terms in this account, at the address that AWS gives, or use an image that is not from the Marketplace."
	case event.FaultOther:
		told.Reason, told.State = finding.GroupLaunchBlocked, finding.Warning
		told.Next = "Nothing, if it passes. Otherwise go by AWS's words: raise the quota, add types or zones, or mend the setting that it names." + f.activities()
		// A warning is sent once in a scope, and nothing ever clears this one.
		year, week := d.Checker.Clock.Now().ISOWeek()
		scope += fmt.Sprintf("/%s/%d-W%02d", f.fingerprint(), year, week)
	default:
		told.Message += " amiferry could not confirm the cause."
		if i := slices.IndexFunc(seen.Findings, unread); i >= 0 {
			told.Message += " A look-up failed: " + seen.Findings[i].Message
		}
		told.Next = strings.TrimSpace(remedies[f.Fault()] + f.activities() + "\n" + s.Steps)
	}
	return incident.Report{Scope: "launch/" + f.region + "/" + scope, Findings: []finding.Finding{told}, Partial: true, Piecemeal: true}
}

var remedies = map[event.Fault]string{
	event.FaultVolume:      "Raise each volume that starts from a snapshot to the size that AWS expects, or leave its size unset.",
	event.FaultZone:        "Leave out that zone's subnet, or use an instance type that the zone offers.",
	event.FaultUnsupported: "See that the region and zones offer the type, with this tenancy, purchase option and EBS optimization, and that it runs the image's architecture.",
	event.FaultMisfit:      "See that the image is available, and that each instance type has the architecture and the network features that the launch asks for.",
	event.FaultImage:       "Use another image, or mend what AWS names.",
}

// what says who failed to launch which images, since AWS's words often name neither.
func (f failure) what(subjects []bootcheck.Subject) string {
	var launches []string
	for _, s := range subjects {
		launches = append(launches, s.Describe())
	}
	who := "A call to " + f.Call
	if f.Group != "" {
		who = "Auto Scaling group " + f.Group
	}
	return fmt.Sprintf("%s could not launch %s.", who, cmp.Or(strings.Join(launches[:min(len(launches), 3)], "; "), "an instance"))
}

func (f failure) activities() string {
	if f.Group == "" {
		return ""
	}
	return " To see whether launches still fail:\n" +
		finding.Command("aws", "autoscaling", "describe-scaling-activities", "--auto-scaling-group-name", f.Group, "--region", f.region, "--max-items", "5")
}

// keys lists the KMS keys that the launches are seen to need. It only adds to
// the advice, so a look-up that fails is passed over.
func (d Diagnoser) keys(ctx context.Context, subjects []bootcheck.Subject) (keys []string) {
	for _, s := range subjects {
		keys = append(keys, s.Keys...)
		img, _ := d.Checker.Image(ctx, s.Region, s.Image)
		if c, ok := image.AsCopy(img); ok && !slices.Contains([]string{"", image.KeyNone, image.KeyDefault}, c.Key) {
			keys = append(keys, c.Key)
			continue
		}
		snapshots, _ := d.Account.SnapshotsByID(ctx, s.Region, img.Snapshots...)
		for _, snapshot := range snapshots {
			keys = append(keys, snapshot.Key)
		}
	}
	slices.Sort(keys)
	return slices.DeleteFunc(slices.Compact(keys), func(key string) bool { return key == "" })
}

func (f failure) keyAdvice(keys []string) string {
	which := "amiferry could not see which key it needs: look at the image's snapshots, the launch's volumes and the region's default EBS key."
	if len(keys) > 0 {
		which = "The launch needs the key " + strings.Join(keys, " and the key ") + "."
	}
	who := "the role that made the call"
	if f.Group != "" {
		who = "the role AWSServiceRoleForAutoScaling (or the group's own service-linked role)"
	}
	return which + "\nSee that the key is enabled, and that its policy gives " + who +
		" kms:CreateGrant, kms:Decrypt, kms:DescribeKey, kms:GenerateDataKey* and kms:ReEncrypt*." +
		"\nIf the key is another account's, this account must also create a grant to that role." + f.activities()
}
