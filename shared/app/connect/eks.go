package connect

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"

	"github.com/amiferry/amiferry/shared/client/accounts"
	"github.com/amiferry/amiferry/shared/client/awsconfig"
	"github.com/amiferry/amiferry/shared/client/eks"
	"github.com/amiferry/amiferry/shared/client/kube"
	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/finding"
)

// Entries is the access of amiferry's roles to an eksCluster, and the means to change it.
type Entries struct {
	config.Cluster
	eks    eks.Cluster
	admin  *kube.Client
	access *accounts.Access
}

// OpenEKS is Open for an eksCluster. It fails unless a person's own kubeconfig points at that cluster.
func OpenEKS(ctx context.Context, req Request, service eks.Service, access *accounts.Access) (*Entries, error) {
	if req.Server != "" {
		return nil, errors.New("--server: EKS itself gives the address of an eksCluster; leave the flag out")
	}
	described, err := service.Describe(ctx, req.Cluster)
	if err != nil {
		return nil, err
	}
	if !req.Replace && !described.Is(req.Own) {
		return nil, fmt.Errorf("your kubeconfig points at %s, and EKS cluster %s is at %s; choose the right cluster with --context, or if yours is a proxy for it, give --replace",
			req.Own.Host, described.Name, described.Endpoint)
	}
	admin, err := kube.New(req.Own)
	return &Entries{Cluster: req.Cluster, eks: described, admin: admin, access: access}, err
}

// Connect grants the rights to amiferry's group, and puts its roles in it. rotate
// makes their entries anew, as a role needs that was deleted and made again.
func (e *Entries) Connect(ctx context.Context, rotate bool) ([]finding.Finding, error) {
	findings, err := grantConfined(ctx, e.admin, e.Cluster, features{}, groupRoles(e.Cluster))
	if err != nil {
		return findings, err
	}
	findings = finding.Merge(findings, PoliciesInPlace(ctx, e.admin, e.Cluster))
	return append(findings, e.eachRole(ctx, func(role string) finding.Finding { return e.admit(ctx, role, rotate) })...), nil
}

// Remove undoes Connect.
func (e *Entries) Remove(ctx context.Context) ([]finding.Finding, error) {
	if err := withdrawConfined(ctx, e.admin, e.Cluster, groupRoles(e.Cluster)); err != nil {
		return nil, err
	}
	findings := e.eachRole(ctx, func(role string) finding.Finding { return e.dismiss(ctx, role) })
	if f := &findings[0]; f.Reason == finding.StackMissing {
		f.Message = "The stack is gone, so its role is not known, and any access entry for it is left."
		f.Next = "Find and delete it:\n" + finding.Command("aws", "eks", "list-access-entries", "--cluster-name", e.EKSCluster, "--region", e.Region)
	}
	return append(findings, finding.Finding{
		Object: kube.CredentialOf(e.Cluster), Reason: finding.Disconnected, State: finding.Changed, Message: "The RBAC and any admission policies of the group " + eks.Group + " are deleted.",
	}), nil
}

func (e *Entries) eachRole(ctx context.Context, do func(role string) finding.Finding) (findings []finding.Finding) {
	roles, err := Roles(ctx, e.access, e.Cluster)
	if err != nil {
		return []finding.Finding{finding.FromError(kube.CredentialOf(e.Cluster), err)}
	}
	for _, role := range roles {
		f := do(role)
		f.Object = EntryObject(role)
		findings = append(findings, f)
	}
	return findings
}

// EntryObject names a role's access entry in a finding.
func EntryObject(role string) string { return "accessentry/" + path.Base(role) }

func (e *Entries) admit(ctx context.Context, role string, rotate bool) finding.Finding {
	if e.eks.ConfigMapOnly {
		return finding.Finding{
			Reason: finding.AccessEntryMissing, State: finding.Attention, Message: "The cluster takes no access entries, since its authentication mode is CONFIG_MAP.",
			Next: "In the aws-auth ConfigMap, map " + role + " to the group " + eks.Group + ". Or allow access entries, which cannot be undone, and connect again:\n" +
				finding.Command("aws", "eks", "update-cluster-config", "--name", e.EKSCluster, "--region", e.Region, "--access-config", "authenticationMode=API_AND_CONFIG_MAP"),
		}
	}
	groups, exists, err := e.eks.Entry(ctx, role)
	member := slices.Contains(groups, eks.Group)
	if member && !rotate {
		return finding.Finding{Reason: finding.Connected, State: finding.OK, Message: "The role's access entry is in the group " + eks.Group + ", whose rights match the config."}
	}
	if !member {
		groups = append(groups, eks.Group)
	}
	byHand := e.command("create", role, groups...)
	switch {
	case err != nil:
	case !exists:
		err = e.eks.CreateEntry(ctx, role, groups)
	case !rotate:
		byHand, err = e.command("update", role, groups...), e.eks.SetGroups(ctx, role, groups)
	default:
		if err = e.eks.DeleteEntry(ctx, role); err != nil {
			break
		}
		if err = e.eks.CreateEntry(ctx, role, groups); err != nil {
			// Another connect could not know which groups the entry had.
			f := finding.FromError("", fmt.Errorf("the old access entry is deleted, and the role cannot sign in: %w", err))
			f.State, f.Next = finding.Attention, "Once that is mended, make the entry with the groups that it had:\n"+byHand
			return f
		}
	}
	if rotate && finding.Is(err, finding.AWSAccessDenied) {
		byHand = e.command("delete", role) + "\n" + byHand
	}
	if err != nil {
		return refused(err, byHand)
	}
	return finding.Finding{Reason: finding.Connected, State: finding.Changed, Message: "Gave " + role + " an access entry in the group " + eks.Group + "."}
}

// dismiss leaves an entry that someone has put in other groups too.
func (e *Entries) dismiss(ctx context.Context, role string) finding.Finding {
	if e.eks.ConfigMapOnly {
		return finding.Finding{Reason: finding.Disconnected, State: finding.Warning, Message: "The aws-auth ConfigMap was not read or changed.", Next: "Remove any line for " + role + " from it."}
	}
	groups, exists, err := e.eks.Entry(ctx, role)
	member := slices.Contains(groups, eks.Group)
	others := slices.DeleteFunc(groups, func(g string) bool { return g == eks.Group })
	done, byHand := "The access entry is deleted.", e.command("delete", role)
	switch {
	case err != nil:
	case !exists:
		return finding.Finding{Reason: finding.Disconnected, State: finding.OK, Message: "The role has no access entry."}
	case !member:
		return finding.Finding{Reason: finding.Disconnected, State: finding.OK, Message: "The role's access entry is not in the group " + eks.Group + ", and was left as it is."}
	case len(others) > 0:
		done, byHand = "The access entry is out of the group "+eks.Group+", and stays for its others.", e.command("update", role, others...)
		err = e.eks.SetGroups(ctx, role, others)
	default:
		err = e.eks.DeleteEntry(ctx, role)
	}
	if err != nil {
		return refused(err, byHand)
	}
	return finding.Finding{Reason: finding.Disconnected, State: finding.Changed, Message: done}
}

func (e *Entries) command(verb, role string, groups ...string) string {
	return eks.EntryCommand(verb, e.EKSCluster, e.Region, role, groups...)
}

// refused does not advise more rights: whoever may write access entries can let anyone in.
func refused(err error, byHand string) finding.Finding {
	f := finding.FromError("", err)
	switch {
	case awsconfig.HasCode(err, "AccessDeniedException"):
		f.Next = "Unless it is done already, have an administrator of the cluster's account run:\n" + byHand
	case awsconfig.HasCode(err, "InvalidParameterException"):
		f.Reason, f.Next = finding.AccessEntryMissing, "The role must exist first. Deploy the stack, or in a member its template, then run:\namiferry connect"
	}
	return f
}
