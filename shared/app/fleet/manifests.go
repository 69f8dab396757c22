package fleet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/amiferry/amiferry/shared/cluster"
	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/input"
	"github.com/amiferry/amiferry/shared/job/bootcheck"
)

// Knows reports whether some platform reads images from m.
func Knows(m input.Manifest) bool { return standsAlone(m) || NeedsTarget(m) }

// NeedsTarget reports whether m is for CheckFor.
func NeedsTarget(m input.Manifest) bool {
	return slices.ContainsFunc(able[cluster.ManifestChecker](unwired), func(c cluster.ManifestChecker) bool { return c.Knows(m) })
}

// CheckFor checks the manifests that need a target, in an account. c, which may be zero, gives the target its deny.
func (f Fleet) CheckFor(ctx context.Context, account string, c config.Cluster, target cluster.Target, manifests []input.Manifest) (findings []finding.Finding, err error) {
	target.Deny, err = f.allDenied(ctx, c)
	findings = denyInDoubt(err)
	for _, checker := range able[cluster.ManifestChecker](platforms(f.org.In(account), f.web)) {
		found, err := checker.CheckManifests(ctx, manifests, target)
		if err != nil {
			return nil, err
		}
		findings = append(findings, finding.InAccount(account, found)...)
	}
	return findings, nil
}

func standsAlone(m input.Manifest) bool {
	return slices.ContainsFunc(able[cluster.ManifestReader](unwired), func(r cluster.ManifestReader) bool { return r.Knows(m) })
}

// CheckManifests checks those that name their own images and instance types. region serves
// those that state none, and named is as for CheckDenied. accountOf is given the cluster that a manifest names, or "".
func (f Fleet) CheckManifests(ctx context.Context, manifests []input.Manifest, region, named string, accountOf func(cluster string) string) ([]finding.Finding, error) {
	if !slices.ContainsFunc(manifests, standsAlone) {
		return nil, nil
	}
	var subjects []bootcheck.Subject
	var plain []finding.Finding
	var errs []error
	for _, reader := range slices.Backward(able[cluster.ManifestReader](unwired)) {
		s, found, err := reader.Subjects(manifests, region)
		subjects, plain, errs = append(subjects, s...), append(plain, found...), append(errs, err)
	}
	if err := errors.Join(errs...); err != nil {
		return nil, err
	}
	if len(subjects) == 0 {
		return nil, manifests[slices.IndexFunc(manifests, standsAlone)].Errorf("", "a kops Cluster names no image; add its InstanceGroups, as kops get all -o yaml prints them")
	}
	for i := range plain {
		plain[i].Account = accountOf(plain[i].Cluster)
	}
	findings, err := f.checkSubjects(ctx, subjects, named, accountOf)
	findings = append(findings, plain...)
	slices.SortStableFunc(findings, func(a, b finding.Finding) int { return cmp.Compare(a.Cluster, b.Cluster) })
	return findings, err
}

// checkSubjects checks each in its own account. It is an error only if none could be read.
func (f Fleet) checkSubjects(ctx context.Context, subjects []bootcheck.Subject, named string, accountOf func(cluster string) string) (findings []finding.Finding, _ error) {
	byAccount := map[string][]bootcheck.Subject{}
	for _, s := range subjects {
		id := accountOf(s.Cluster)
		byAccount[id] = append(byAccount[id], s)
	}
	var failures []error
	for _, id := range slices.Sorted(maps.Keys(byAccount)) {
		found, _, err := f.org.In(id).Checker.Check(ctx, byAccount[id])
		if err != nil {
			failures, found = append(failures, err), []finding.Finding{finding.FromError("manifests", err)}
		} else {
			found = append(found, f.CheckDenied(ctx, id, named, byAccount[id])...)
		}
		findings = append(findings, finding.InAccount(id, found)...)
	}
	if len(failures) == len(byAccount) {
		return nil, errors.Join(failures...)
	}
	return findings, nil
}

// Skipped lists objects that were not checked.
func Skipped(manifests []input.Manifest) (findings []finding.Finding) {
	for _, m := range manifests {
		kind := cmp.Or(m.Kind, "document")
		f := finding.Finding{
			Object: strings.TrimSuffix(strings.ToLower(kind)+"/"+m.Name, "/"), Reason: finding.DocumentSkipped, State: finding.Warning,
			Message: fmt.Sprintf("%s: Skipped: amiferry does not read this %s (apiVersion %q).", m.Place(""), kind, strings.TrimPrefix(m.Group+"/"+m.Version, "/")),
		}
		if w := m.Wrapper; w != nil {
			f.Message += fmt.Sprintf(" If it starts machines, the %s leaves open what they launch.", w.Kind)
			f.Next = w.Render
		}
		findings = append(findings, f)
	}
	return findings
}

// NothingChecked fails a check whose findings all come from the text alone.
func NothingChecked(findings []finding.Finding) []finding.Finding {
	if slices.ContainsFunc(findings, func(f finding.Finding) bool {
		return f.Reason != finding.FieldDropped && f.Reason != finding.UpgradeReplacesImage && f.Reason != finding.DocumentSkipped
	}) {
		return nil
	}
	if slices.ContainsFunc(findings, func(f finding.Finding) bool { return f.Reason == finding.DocumentSkipped }) {
		return []finding.Finding{{
			Object: "manifests", Reason: finding.NothingChecked, State: finding.Attention,
			Message: "Every object was skipped, so no image was checked.", Next: "Give what the skipped objects lack.",
		}}
	}
	return []finding.Finding{{
		Object: "manifests", Reason: finding.NothingChecked, State: finding.Attention,
		Message: "No object that was read names an image, so none was checked.",
		Next:    "Set spec.image in each instance group.",
	}}
}
