package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/amiferry/amiferry/shared/client/cloud"
	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/config/kind"
	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/job/inventory"
)

// withDiscover gives init its --discover.
func (a *app) withDiscover(cmd *cobra.Command) *cobra.Command {
	var discover bool
	var where regionFlags
	cmd.Flags().BoolVar(&discover, "discover", false, "write an entry, in report mode, for each cluster that amiferry nodes finds")
	cmd.Flags().BoolVar(&where.all, "all-regions", false, "with --discover, look in every enabled region")
	cmd.Example += "\n  amiferry init --discover --all-regions"
	region := cmd.Flags().Lookup("region")
	region.Value, region.Usage = everyValue{region.Value, &where.regions}, region.Usage+"; with --discover, each region to look in"
	plain := cmd.RunE
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if !discover {
			if where.all {
				return errors.New("--all-regions says where --discover looks; add that, or leave it out")
			}
			return plain(cmd, args)
		}
		for _, name := range []string{"add", "mode", "account", "kubeconfig", "context"} {
			if cmd.Flags().Changed(name) {
				return fmt.Errorf("--discover reads the account of your AWS credentials, and writes a new file in report mode; leave --%s out", name)
			}
		}
		return a.initFromNodes(cmd.Context(), where)
	}
	return cmd
}

// everyValue is a flag that also keeps each value that it is given.
type everyValue struct {
	pflag.Value
	all *[]string
}

func (v everyValue) Set(s string) error {
	*v.all = append(*v.all, s)
	return v.Value.Set(s)
}

func (a *app) initFromNodes(ctx context.Context, where regionFlags) error {
	settings, err := a.loadAWS(ctx)
	if err != nil {
		return err
	}
	s, err := a.survey(ctx, inventory.Reader{}, where, scope{account: cloud.Account{Client: cloud.New(settings)}})
	if err == nil && a.clusterName != "" {
		err = s.narrow(a.clusterName, false)
	}
	if err = cmp.Or(err, ctx.Err()); err != nil {
		return err
	}
	a.warnOfUnread(s)
	if len(s.Nodes) == 0 {
		return fmt.Errorf("found no cluster's nodes in %s, so nothing was written; look elsewhere with --region or --all-regions", s.where())
	}
	path, found := cmp.Or(a.configPath, config.DefaultPath), discoveredClusters(s.Nodes)
	text := discoveredConfig(cmp.Or(settings.Region, s.Nodes[0].Region), found, s.unread())
	cfg, err := config.Parse(path, []byte(text))
	if err != nil {
		return fmt.Errorf("%w\nnothing was written; choose fewer clusters with --region or --cluster", err)
	}
	if err := writeNew(path, []byte(text)); err != nil {
		return err
	}
	if a.output == formatJSON {
		err = a.printExactJSON(cfg)
	} else {
		a.printDiscovered(path, cfg, len(found)-len(cfg.Clusters))
	}
	if err == nil && len(s.Unread) > 0 {
		return errRemains
	}
	return err
}

func (a *app) printDiscovered(path string, cfg config.Config, unserved int) {
	fmt.Fprintf(a.stdout, "Wrote %s with %s in report mode.\n", finding.Plain(path), counted(len(cfg.Clusters), "cluster"))
	if unserved > 0 {
		fmt.Fprintf(a.stdout, "It has only a comment for %s, which amiferry nodes still lists.\n", counted(unserved, "more cluster"))
	}
	if slices.ContainsFunc(cfg.Clusters, config.Cluster.HasCredential) {
		fmt.Fprintln(a.stdout, "Its comments say which clusters need amiferry connect.")
	}
	fmt.Fprintln(a.stdout, "Add an address to notify.emails, then run: "+a.invocation("").Complete("cdk deploy"))
}

// discovered is a cluster's entry. One that cannot have an entry says whyNot.
type discovered struct {
	config.Cluster
	tag, whyNot string
}

// servedBy gives the kind for a cluster's platforms. The first that a cluster has decides.
var servedBy = []struct {
	platform inventory.Platform
	kind     config.Kind
}{{inventory.OKD, config.OKD}, {inventory.Kops, config.Kops}, {inventory.Karpenter, config.Karpenter}}

func discoveredClusters(nodes []inventory.Node) (list []discovered) {
	uses := map[string]int{}
	for _, own := range inventory.ByCluster(nodes) {
		d := entryFor(own)
		if list = append(list, d); d.whyNot == "" {
			uses[d.Name]++
		}
	}
	taken := map[string]bool{}
	for i := range list {
		d := &list[i]
		switch {
		case d.whyNot != "":
			continue
		case uses[d.Name] == 1 || d.Kind == config.Kops: // which goes by its own name
		case d.Name != d.tag:
			d.Name = d.tag
		default:
			d.Name += "-" + d.Region
		}
		// Tags are anyone's text.
		if _, err := config.Parse("", []byte("clusters:\n"+d.yaml())); err != nil {
			d.whyNot = "its name is not one that an entry can have"
		} else if taken[d.Name] {
			d.whyNot = "another entry has its name"
		}
		taken[d.Name] = true
	}
	return list
}

func entryFor(nodes []inventory.Node) discovered {
	d := discovered{Cluster: config.Cluster{Name: nodes[0].Tag, Region: nodes[0].Region}, tag: nodes[0].Tag}
	for _, s := range servedBy {
		if i := slices.IndexFunc(nodes, func(n inventory.Node) bool { return n.Platform == s.platform }); i >= 0 {
			d.Name, d.Kind = nodes[i].ShortName(), s.kind
			return d
		}
	}
	var platforms []string
	for _, n := range nodes {
		platforms = append(platforms, string(n.Platform))
	}
	slices.Sort(platforms)
	d.whyNot = "no kind serves " + strings.Join(slices.Compact(platforms), " or ")
	return d
}

func (d discovered) yaml() string {
	if d.whyNot != "" {
		return "  # " + finding.Plain(fmt.Sprintf("%s in %s is left out: %s.", d.tag, d.Region, d.whyNot)) + "\n"
	}
	text := fmt.Sprintf("  - name: %q\n    kind: %s\n    region: %s\n    mode: %s\n", d.Name, d.Kind, d.Region, config.Report)
	connect := finding.Command("amiferry", "connect", "--cluster", d.Name)
	switch traits := kind.Of(d.Kind); {
	case traits.EKS:
		text += fmt.Sprintf("    eksCluster: %q  # after cdk deploy, needs: %s\n", d.tag, connect)
	case traits.Kubeconfig:
		text += fmt.Sprintf("    kubeconfigSecret: %q  # needs: %s\n", "amiferry/"+d.Name, connect)
	}
	return text
}

func discoveredConfig(home string, found []discovered, unread []unreadPlace) string {
	var b strings.Builder
	fmt.Fprintf(&b, `# All keys are in docs/reference/configuration.md. Check this file with: amiferry config
version: 1
region: %s  # where the stack lives

notify:
  emails: []  # such as [ops@example.com]

# In report mode, amiferry changes nothing.
clusters:
`, home)
	for _, d := range found {
		b.WriteString(d.yaml())
	}
	for _, u := range unread {
		fmt.Fprintf(&b, "  # Clusters may be missing: %s was not read in full (%s).\n", u, u.Reason)
	}
	return b.String()
}
