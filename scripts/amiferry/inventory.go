package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/amiferry/amiferry/shared/client/accounts"
	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/config/kind"
	"github.com/amiferry/amiferry/shared/input"
	"github.com/amiferry/amiferry/shared/job/inventory"
)

// ageLimit is the value of --max-age.
type ageLimit struct {
	config.Duration
	given bool
}

func (l *ageLimit) Type() string { return "duration" }

func (l *ageLimit) String() string {
	if !l.given {
		return ""
	}
	return l.Duration.String()
}

func (l *ageLimit) Set(s string) error {
	l.given = true
	return l.UnmarshalText([]byte(s))
}

func (l ageLimit) exceededBy(n inventory.Node, now time.Time) bool {
	return l.given && n.Image.OlderThan(time.Duration(l.Duration), now)
}

// unproved says why a survey cannot show that the limit is kept, as with another account's credentials. It may be "".
func (l ageLimit) unproved(s survey) string {
	switch {
	case l.given && len(s.notFound) > 0:
		return "The limit was not checked for " + strings.Join(s.notFound, ", ") + "."
	case l.given && len(s.Nodes) == 0:
		return "The limit was not checked."
	}
	return ""
}

func (a *app) nodesCommand() *cobra.Command {
	var where regionFlags
	var member string
	var limit ageLimit
	cmd := &cobra.Command{
		Use:   "nodes",
		Short: "List the boot image of every cluster's nodes, and its age",
		Long: `Find the running instances of Kubernetes clusters by their tags, and say how old the image is that
each booted from. A copy is as old as its source. It only reads, and needs no config and no kubeconfig.
With a config, it covers that config's accounts and regions.

It exits 2 if a region or account could not be read, or if --max-age finds an older image, or no nodes to check.`,
		Example: `  amiferry nodes
  amiferry nodes --all-regions --max-age 90d
  amiferry nodes --region eu-west-1 --region us-east-1 -o csv`,
		Args: noArguments,
		RunE: a.inAccount(func(ctx context.Context, acct account, _ []string) error {
			s, err := a.surveyAccounts(ctx, acct, where, member)
			if err != nil {
				return err
			}
			now := a.clock.Now()
			if err := a.printNodes(s, limit, now); err != nil {
				return err
			}
			if len(s.Unread) > 0 || limit.unproved(s) != "" || slices.ContainsFunc(s.Nodes, func(n inventory.Node) bool { return limit.exceededBy(n, now) }) {
				return errRemains
			}
			return nil
		}),
	}
	cmd.Flags().StringArrayVar(&where.regions, "region", nil, "look in this `region`; repeat it for more")
	cmd.Flags().BoolVar(&where.all, "all-regions", false, "look in every enabled region")
	cmd.Flags().StringVar(&member, "account", "", "look only in the account with this `id`")
	cmd.Flags().Var(&limit, "max-age", "exit 2 if any node's image is older than this, such as 90d, or of unknown age")
	a.alsoPrints(cmd, formatCSV)
	return cmd
}

// surveyAccounts reads what the config and the flags choose.
func (a *app) surveyAccounts(ctx context.Context, acct account, where regionFlags, member string) (survey, error) {
	cfg := acct.config
	ids, clusters := cfg.HubAndMembers(), cfg.Clusters
	if member != "" {
		id, err := acct.find(ctx, member)
		if err != nil {
			return survey{}, fmt.Errorf("--account: %w", err)
		}
		ids, clusters = []string{id}, cfg.In(id).Clusters
	}
	c, configured := cfg.Cluster(a.clusterName)
	switch {
	case !configured:
	case !kind.Of(c.Kind).OnAWS():
		return survey{}, fmt.Errorf("--cluster: %s is not on AWS, so EC2 has none of its nodes", c.Name)
	case !slices.Contains(ids, c.Account):
		return survey{}, fmt.Errorf("cluster %s is not in account %s; give only one of --cluster and --account", c.Name, member)
	default:
		ids, clusters = []string{c.Account}, []config.Cluster{c}
	}
	var scopes []scope
	for _, id := range ids {
		j := acct.org.In(id)
		regions := j.Config.Regions()
		if configured {
			regions = []string{c.Region}
		} else if len(regions) == 0 {
			regions = cfg.Regions()
		}
		scopes = append(scopes, scope{j.Account, regions})
	}
	s, err := a.survey(ctx, inventory.Reader{Newest: true}, where, scopes...)
	if err != nil {
		return s, err
	}
	clusters = slices.DeleteFunc(slices.Clone(clusters), func(c config.Cluster) bool { return !s.covers(c) })
	acct.fleet.NameNodes(ctx, s.Inventory, clusters)
	if a.clusterName != "" {
		return s, s.narrow(a.clusterName, configured)
	}
	found := s.Configured()
	for _, c := range clusters {
		if len(found[c.Name]) == 0 {
			a.warn(fmt.Errorf("no running instance in %s is known to be of cluster %s; any that it has are listed under the name in their tags", c.Region, c.Name))
			if c.EKSCluster == "" { // only on EKS can a cluster run with no instance
				s.notFound = append(s.notFound, c.Name)
			}
		}
	}
	return s, nil
}

// find is Config.FindAccount, which also takes the credentials' own account where the config names none.
func (acct account) find(ctx context.Context, id string) (string, error) {
	member, err := acct.config.FindAccount(id)
	if err == nil || acct.config.Hub != "" {
		return member, err
	}
	settings := acct.aws
	settings.Region = cmp.Or(acct.config.Region, settings.Region, firstRegion)
	own, lookErr := accounts.Own(ctx, settings)
	if lookErr != nil {
		return "", lookErr
	}
	return acct.config.InHub(own).FindAccount(id)
}

// narrow keeps the nodes of one cluster. To find none is an error, or a misspelt name would pass any limit.
func (s *survey) narrow(name string, configured bool) error {
	var others []string
	for _, nodes := range inventory.ByCluster(s.Nodes) {
		if other := nodes[0].Cluster; other != name {
			others = append(others, other)
		}
	}
	s.Nodes = slices.DeleteFunc(s.Nodes, func(n inventory.Node) bool {
		if configured {
			return !n.Configured
		}
		return n.Tag != name && n.ShortName() != name
	})
	if len(s.Nodes) > 0 || len(s.Unread) > 0 {
		return nil
	}
	message := fmt.Sprintf("--cluster: no running instance in %s is known to be of cluster %q", s.where(), name)
	if len(others) > 0 {
		message += "; " + input.Suggest(name, others)
	}
	return errors.New(message)
}
