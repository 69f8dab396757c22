package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/amiferry/amiferry/shared/app/starter"
	"github.com/amiferry/amiferry/shared/client/cloud"
	"github.com/amiferry/amiferry/shared/config"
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
	var notes []string
	for _, u := range s.unread() {
		notes = append(notes, fmt.Sprintf("Clusters may be missing: %s was not read in full (%s).", u, u.Reason))
	}
	path, text := cmp.Or(a.configPath, config.DefaultPath), starter.FromNodes(cmp.Or(settings.Region, s.Nodes[0].Region), s.Nodes, notes)
	cfg, err := config.Parse(path, text)
	if err != nil {
		return fmt.Errorf("%w\nnothing was written; choose fewer clusters with --region or --cluster", err)
	}
	if err := writeNew(path, text); err != nil {
		return err
	}
	if a.output == formatJSON {
		err = a.printExactJSON(cfg)
	} else {
		a.printDiscovered(path, cfg, len(inventory.ByCluster(s.Nodes))-len(cfg.Clusters))
	}
	if err == nil && len(s.Unread) > 0 {
		return errRemains
	}
	return err
}

func (a *app) printDiscovered(path string, cfg config.Config, unserved int) {
	fmt.Fprintf(a.stdout, "Wrote %s with %s in report mode.\n", finding.Plain(path), finding.Count(len(cfg.Clusters), "cluster"))
	if unserved > 0 {
		fmt.Fprintf(a.stdout, "It has only a comment for %s, which amiferry nodes still lists.\n", finding.Count(unserved, "more cluster"))
	}
	if slices.ContainsFunc(cfg.Clusters, config.Cluster.HasCredential) {
		fmt.Fprintln(a.stdout, "Its comments say which clusters need amiferry connect.")
	}
	fmt.Fprintln(a.stdout, "Add an address to notify.emails, then run:\n"+a.invocation("").Complete("cdk deploy --all"))
}
