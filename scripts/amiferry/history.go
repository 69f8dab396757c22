package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/amiferry/amiferry/shared/app/history"
	"github.com/amiferry/amiferry/shared/app/status"
	"github.com/amiferry/amiferry/shared/client/notify"
	"github.com/amiferry/amiferry/shared/config"
)

func (a *app) historyCommand() *cobra.Command {
	var since string
	cmd := &cobra.Command{
		Use:   "history",
		Short: "List every change and control, with who made it and when",
		Long: `List what amiferry has changed, the controls that people gave, and the image changes
that sweeps saw others make. Entries are kept for 400 days. It reads no cluster.

It exits 2 if the history may lack some entries, and says why.`,
		Example: `  amiferry history
  amiferry history --since 7d --cluster prod
  amiferry history --since 400d -o csv > changes.csv`,
		Args: noArguments,
		RunE: a.inAccount(func(ctx context.Context, acct account, _ []string) error {
			reader, err := a.statusReader(acct, since)
			if err != nil {
				return err
			}
			h := reader.History(ctx, a.clusterName)
			// A cluster that has left the config still has a history, so a name is wrong only if nothing knows it.
			if !slices.ContainsFunc(h.Changes, func(c history.Change) bool { return c.Cluster == a.clusterName }) {
				if _, err := a.configuredClusters(acct.config); err != nil {
					return err
				}
			}
			a.complete(h.Findings)
			if err := a.printHistory(h, acct.config); err != nil || h.Whole() {
				return err
			}
			return errRemains
		}),
	}
	cmd.Flags().StringVar(&since, "since", "30d", "list the entries up to this `age`")
	a.alsoPrints(cmd, formatCSV)
	return cmd
}

// statusReader takes the value of --since, which may be "".
func (a *app) statusReader(acct account, since string) (status.Reader, error) {
	var age config.Duration
	if since != "" {
		if err := age.UnmarshalText([]byte(since)); err != nil || age <= 0 {
			return status.Reader{}, fmt.Errorf("--since: %q is not an age; write one such as 12h or 7d", since)
		}
	}
	if time.Duration(age) > history.Retention {
		a.warn(errors.New("--since: the history is kept for 400 days, so it starts then"))
	}
	return status.Reader{Org: acct.org, Fleet: acct.fleet, Stacks: acct.stacks, Local: acct.local, Wire: acct.wire, Since: time.Duration(age)}, nil
}

func (a *app) printHistory(h status.History, cfg config.Config) error {
	if a.output == formatJSON {
		return a.printJSON(h)
	}
	for _, f := range h.Findings {
		fmt.Fprintln(a.stderr, strings.TrimSpace(f.Message+"\n"+f.Next))
	}
	if a.output == formatCSV {
		return a.printCSV(historyColumns, historyCells(h.Changes, cfg))
	}
	if len(h.Changes) > 0 {
		a.printChanges(h.Changes, cfg, "TIME (UTC)", math.MaxInt, func(t time.Time) string { return t.UTC().Format(time.DateTime) })
		fmt.Fprintln(a.stdout)
	}
	_, err := fmt.Fprintf(a.stdout, "%s since %s.\n", status.Count(len(h.Changes), "change"), h.From.Format("2006-01-02 15:04 MST"))
	return err
}

// printChanges is the table of history and of status, which write times in their own ways. width bounds the last column.
func (a *app) printChanges(changes []history.Change, cfg config.Config, heading string, width int, when func(time.Time) string) {
	rows := make([][]string, len(changes))
	for i, c := range changes {
		detail := status.Detail(c, "->")
		if detail == c.Message { // images and controls stay whole
			detail = notify.Truncate(detail, width)
		}
		rows[i] = withAccount(cfg, c.Account, when(c.At), cmp.Or(c.Cluster, c.Mirror, "-"), c.Object, string(c.Reason), cmp.Or(c.Actor, "not known"), detail)
	}
	a.printTable(withAccount(cfg, "ACCOUNT", heading, "IN", "OBJECT", "REASON", "BY", "CHANGE"), rows)
}

// withAccount gives a row its account. Only an organization has a column for that.
func withAccount(cfg config.Config, account string, cells ...string) []string {
	if len(cfg.Members()) == 0 {
		return cells
	}
	return append([]string{cmp.Or(account, cfg.Hub)}, cells...)
}

var historyColumns = []string{"at", "actor", "account", "cluster", "mirror", "object", "reason", "from", "to", "message", "control", "target", "comment", "until"}

func historyCells(changes []history.Change, cfg config.Config) [][]string {
	rows := make([][]string, len(changes))
	for i, c := range changes {
		rows[i] = []string{
			timeCell(c.At), c.Actor, cmp.Or(c.Account, cfg.Hub), c.Cluster, c.Mirror, c.Object, string(c.Reason), c.From, c.To, c.Message,
			c.Control.Kind, c.Control.Target, c.Control.Comment, timeCell(c.Control.Until),
		}
	}
	return rows
}
