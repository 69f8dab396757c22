package fleet

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/amiferry/amiferry/shared/cluster"
	"github.com/amiferry/amiferry/shared/cluster/nodegroup"
	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/config/kind"
	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/job/inventory"
)

const (
	// nodesObject is the one object of a cluster's findings about age, so that they make one alert.
	nodesObject = "nodes"
	// ageTimeout leaves a run the time to send what it has found already.
	ageTimeout = 45 * time.Second
	// namedGroups is how many of the oldest groups a warning names.
	namedGroups = 3
)

// checkAge adds to a visit's outcome how the cluster's nodes stand against its maxAge.
func (f Fleet) checkAge(ctx context.Context, v Visit, req cluster.Request, out *cluster.Outcome) {
	c := req.Settings
	if c.MaxAge == 0 || !kind.Of(c.Kind).OnAWS() || v.ForEdit || v.Command.Verb != "" {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, ageTimeout)
	defer cancel()
	nodes, err := f.ownNodes(ctx, req)
	if err == nil {
		out.Findings = append(out.Findings, judgeAge(c, nodes, *out, f.org.Hub.Clock.Now()))
		return
	}
	failed := finding.FromError(nodesObject, fmt.Errorf("maxAge was not checked: %w", err))
	if failed.State == finding.Attention { // it says nothing of whether the cluster can add nodes, so nobody is paged
		failed.State = finding.Warning
	}
	out.Findings, out.Unchecked = append(out.Findings, failed), append(out.Unchecked, finding.NodesTooOld)
}

// ownNodes fails unless the next sweep would see the same.
func (f Fleet) ownNodes(ctx context.Context, req cluster.Request) ([]inventory.Node, error) {
	c := req.Settings
	tag, err := f.tagOf(ctx, c, req.Client)
	if err != nil {
		return nil, err
	}
	tag = cmp.Or(tag, c.Name)
	found := inventory.Reader{}.Read(ctx, inventory.Place{Account: f.Jobs(c).Account, Region: c.Region, Tag: tag})
	for _, u := range found.Unread {
		if !u.Listed || finding.IsTransient(u.Err) {
			return nil, u.Err
		}
	}
	found.Name([]config.Cluster{c}, func(config.Cluster) string { return tag })
	if len(found.Nodes) == 0 && c.EKSCluster == "" { // only on EKS can a cluster run with no instance
		return nil, finding.Problemf(finding.NodesNotFound, "Compare its entry in amiferry.yaml with:\namiferry nodes",
			"no running instance in %s has the tag kubernetes.io/cluster/%s", c.Region, tag)
	}
	return found.Nodes, nil
}

func judgeAge(c config.Cluster, nodes []inventory.Node, out cluster.Outcome, now time.Time) finding.Finding {
	old := slices.DeleteFunc(inventory.ByGroup(nodes), func(group []inventory.Node) bool { return !group[0].Image.OlderThan(time.Duration(c.MaxAge), now) })
	if len(old) == 0 {
		return finding.Finding{
			Object: nodesObject, Reason: finding.NodesWithinAge, State: finding.OK,
			Message: fmt.Sprintf("No boot image is older than %s. Running nodes: %d.", c.MaxAge, len(nodes)),
		}
	}
	slices.SortStableFunc(old, func(a, b []inventory.Node) int { return a[0].Image.Built.Compare(b[0].Image.Built) })
	var total int
	var sentences []string
	for i, group := range old {
		if total += len(group); i < namedGroups {
			sentences = append(sentences, describeOld(group, out, now))
		}
	}
	if more := len(old) - namedGroups; more > 0 {
		sentences = append(sentences, fmt.Sprintf("Groups not named here: %d.", more))
	}
	return finding.Finding{
		Object: nodesObject, Reason: finding.NodesTooOld, State: finding.Warning,
		Message: fmt.Sprintf("%d of %d nodes booted from an image that is over the maxAge of %s. %s", total, len(nodes), c.MaxAge, strings.Join(sentences, " ")),
		Next:    "List them all:\n" + finding.Command("amiferry", "nodes", "--cluster", c.Name, "--max-age", c.MaxAge.String()),
	}
}

func describeOld(group []inventory.Node, out cluster.Outcome, now time.Time) string {
	n := group[0]
	age := "of unknown age"
	if days, known := n.Image.Days(now); known {
		age = fmt.Sprintf("%d days old", days)
	}
	return fmt.Sprintf("Group %s has %d on %s, %s: %s.", cmp.Or(n.Group, "(none)"), len(group), cmp.Or(n.Image.Release, n.Image.ID), age, holder(n, out))
}

// holder says what keeps a node on its image, from what the visit found of the object that names its group's.
func holder(n inventory.Node, out cluster.Outcome) string {
	object := "machineset/" + n.Group
	switch {
	case n.Platform == inventory.Kops:
		return "nothing replaces them until the instance group gets a newer image and a rolling update"
	case n.Role == inventory.ControlPlane:
		return "nothing replaces the control plane's nodes"
	case n.Platform == inventory.Karpenter:
		object = "ec2nodeclass/" + n.Class
	case n.Platform == inventory.NodeGroup && slices.ContainsFunc(out.Images, func(img cluster.Image) bool { return img.Object == nodegroup.Prefix+n.Group }):
		object = nodegroup.Prefix + n.Group
	case n.Platform == inventory.NodeGroup:
		return "amiferry looks after node groups only in a cluster of kind eks"
	case n.Platform != inventory.OKD:
		return "amiferry does not move " + string(n.Platform) + ", and nothing replaces them"
	}
	at := slices.IndexFunc(out.Images, func(img cluster.Image) bool { return img.Object == object })
	if at < 0 {
		return "amiferry has not read their " + object
	}
	own := slices.DeleteFunc(slices.Clone(out.Findings), func(f finding.Finding) bool { return f.Object != object })
	has := func(reason finding.Reason) bool {
		return slices.ContainsFunc(own, func(f finding.Finding) bool { return f.Reason == reason })
	}
	named := out.Images[at]
	movedOn := named.Release != "" && n.Image.Release != "" && named.Release != n.Image.Release
	waiting := slices.IndexFunc(own, func(f finding.Finding) bool { return f.State != finding.OK && f.State != finding.Changed })
	switch {
	case n.Platform == inventory.Karpenter && (movedOn || has(finding.NodesDrifting)):
		return object + " has moved on, and their drift is blocked or under way"
	case movedOn && n.Platform == inventory.NodeGroup:
		return object + " is being updated"
	case movedOn:
		return "their set has moved on, and nothing replaces nodes that run"
	case has(finding.EditProposed):
		return "the edit that amiferry proposed for " + object + " is not merged"
	case waiting >= 0:
		return fmt.Sprintf("%s is held (%s)", object, own[waiting].Reason)
	case len(own) > 0:
		return fmt.Sprintf("%s stays on that image (%s), so nothing replaces them", object, own[0].Reason)
	}
	return object + " stays on that image, so nothing replaces them"
}
