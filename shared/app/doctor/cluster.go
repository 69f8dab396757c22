package doctor

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/amiferry/amiferry/shared/app/connect"
	"github.com/amiferry/amiferry/shared/app/fleet"
	"github.com/amiferry/amiferry/shared/app/incident"
	"github.com/amiferry/amiferry/shared/client/eks"
	"github.com/amiferry/amiferry/shared/client/kube"
	"github.com/amiferry/amiferry/shared/client/ledger"
	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/finding"
)

// reach is Connect, but for the one cluster that Own serves.
func (d Doctor) reach(ctx context.Context, c config.Cluster) (*kube.Client, []finding.Finding, error) {
	if d.Own != nil && d.EKS.SignsInAsPerson(c) {
		if described, err := d.EKS.Describe(ctx, c); err == nil && described.Is(d.Own) {
			client, err := kube.New(d.Own)
			return client, nil, err
		}
	}
	return d.Connect(ctx, c)
}

func (d Doctor) credential(ctx context.Context, c config.Cluster, entries *fleet.Directory) []finding.Finding {
	if !c.HasCredential() {
		return nil
	}
	object := kube.CredentialOf(c)
	client, warnings, err := d.reach(ctx, c)
	if err != nil {
		return failed(object, err)
	}
	defer client.Close()
	check, confined, works := connect.Check, connect.Confined, "The stored kubeconfig works from here, with every right that it needs."
	switch {
	case d.EKS.SignsInAsPerson(c):
		// A person's own rights say nothing of the function's.
		check, confined, works = connect.CheckGroup, connect.PoliciesInPlace, "The group "+eks.Group+" has every right that the function needs."
	case c.EKSCluster != "":
		works = "The CLI signs in from here, with every right that it needs. The function signs in with a role of its own."
	}
	if err := check(ctx, client, fleet.Rights(c)); err != nil {
		f := finding.FromError(object, err)
		if f.Reason == finding.NotChecked {
			f.State = finding.Warning
		}
		return append(warnings, f)
	}
	twice, err := entries.Duplicate(c)
	if err != nil {
		return append(warnings, failed(object, err)...)
	}
	return slices.Concat(finding.Merge(append(warnings, twice...), passed(object, "%s", works)), confined(ctx, client, c))
}

// accessEntry checks reconcile's, which the CLI cannot try.
func (d Doctor) accessEntry(ctx context.Context, c config.Cluster) []finding.Finding {
	if c.EKSCluster == "" {
		return nil
	}
	described, err := d.EKS.Describe(ctx, c)
	if err != nil { // credential says so
		return nil
	}
	roles, err := connect.Roles(ctx, d.Access, c)
	if err != nil {
		return failed("accessentry/reconcile", err)
	}
	object := connect.EntryObject(roles[0])
	if described.ConfigMapOnly {
		return problem(object, finding.Warning, finding.NotChecked, "", "The cluster goes by its aws-auth ConfigMap, which was not read. Only a sweep shows that the function gets in.")
	}
	switch groups, _, err := described.Entry(ctx, roles[0]); {
	case err != nil:
		return unread(object, err, "Only a sweep shows that the function gets in.")
	case !slices.Contains(groups, eks.Group):
		return problem(object, finding.Attention, finding.AccessEntryMissing, "amiferry connect --cluster "+c.Name, "%s has no access entry in the group %s.", roles[0], eks.Group)
	}
	return passed(object, "The function's role has an access entry in the group %s.", eks.Group)
}

// sweeps goes by what the function itself last found, since this machine may
// reach an API server that the function cannot.
func (d Doctor) sweeps(ctx context.Context, c config.Cluster) []finding.Finding {
	const object, overdue = "function/reconcile", 30 * time.Minute
	if d.StackErr != nil {
		return nil
	}
	scope := incident.ClusterScope(c.Name)
	sweep, err := ledger.Sweeps(d.Stack.Ledger).Read(ctx, scope)
	if err != nil {
		return failed(object, rootProblem(err))
	}
	last := sweep.At
	switch age := d.Clock.Now().Sub(last); {
	case last.IsZero():
		return problem(object, finding.Waiting, finding.SweepOverdue, "Run amiferry doctor again in 5 minutes.", "The function has not swept this cluster yet.")
	case age > overdue:
		return problem(object, finding.Attention, finding.SweepOverdue, "Read the logs of triage and reconcile.", "The function's last sweep was %s ago.", age.Round(time.Minute))
	}
	record, err := incident.Records(ledger.In(d.Stack.Ledger, c.Account)).Read(ctx, scope)
	if err != nil {
		return failed(object, rootProblem(err))
	}
	var findings []finding.Finding
	for _, s := range record.Open {
		if s.Object != "cluster" || s.State == finding.Warning {
			continue
		}
		next := cmp.Or(map[finding.Reason]string{
			finding.ClusterUnreachable: "A private API server needs `network` in amiferry.yaml, with subnets that are routed to it and let in by its security group.",
			// EKS does not show that an entry belongs to an earlier role of the same name.
			finding.AccessEntryMissing: "If the role has an access entry, it may have been made again since. Run:\namiferry connect --rotate --cluster " + c.Name,
		}[s.Reason], "The function's notification and log have the details.")
		findings = append(findings, problem(object, s.State, s.Reason, next, "The function has not got into the cluster since %s.", s.Since.UTC().Format(time.RFC3339))...)
	}
	return finding.Merge(findings, passed(object, "The function reached the cluster at %s.", last.UTC().Format(time.RFC3339)))
}

// rootProblem is what AWS said, if a failure of the ledger wraps that. It is the fault that doctor looks for.
func rootProblem(err error) error {
	if cause, ok := errors.AsType[*finding.Problem](errors.Unwrap(err)); ok {
		return cause
	}
	return err
}
