package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/amiferry/amiferry/shared/app/controls"
	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/control"
	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/image/release"
)

const releaseHelp = `RELEASE is LINE@VERSION, a version that only one line has, or the id of any image of it.
It covers every architecture.`

func (a *app) denyCommand() *cobra.Command {
	return a.controlCommand(control.Deny, &cobra.Command{
		Use:   "deny RELEASE",
		Short: "Stop a bad release everywhere, with no deploy",
		Long: `No cluster or mirror takes the release from now on. It prints who is on it, and what will
happen to each. To take back what does not leave by itself, run rollback --from.

` + releaseHelp,
		Example: `  amiferry deny al2023@v20260714 --comment "pods lose DNS"
  amiferry deny ami-0123456789abcdef0 --cluster prod --comment "no kubelet"
  amiferry deny al2023@v20260714 --undo`,
		Args: arguments(1, 1, "one release"),
	})
}

func (a *app) freezeCommand() *cobra.Command {
	return a.controlCommand(control.Freeze, &cobra.Command{
		Use:   "freeze",
		Short: "Hold every move to a new release",
		Long: `Nothing advances, boots a canary, is newly published or is pruned.
Repairs, rollbacks and leaving a denied release go on.`,
		Example: `  amiferry freeze --for 4d --comment "sales weekend"
  amiferry freeze --undo`,
		Args: noArguments,
	})
}

func (a *app) expediteCommand() *cobra.Command {
	return a.controlCommand(control.Expedite, &cobra.Command{
		Use:   "expedite RELEASE",
		Short: "Hurry one release past soak, bake, windows and a freeze",
		Long: `The release skips soak, bake, the window and a freeze. It never skips deny, after, an alarm or the canary.

` + releaseHelp,
		Example: `  amiferry expedite al2023@v20260721 --for 2d --comment "kernel fix"`,
		Args:    arguments(1, 1, "one release"),
	})
}

func (a *app) silenceCommand() *cobra.Command {
	return a.controlCommand(control.Silence, &cobra.Command{
		Use:   "silence KEY",
		Short: "Keep an incident from sending messages and paging, for a time",
		Long: `Findings still show the incident, as silenced. If it is still open when the silence ends, it is sent then.
KEY is the key in its mail and in -o json, or the start of one and then *.`,
		Example: `  amiferry silence 'cluster/staging/*' --for 2h --comment "being rebuilt"`,
		Args:    arguments(1, 1, "the key of one incident"),
	})
}

// controlFlags are those that all controls have.
type controlFlags struct {
	comment, lasts string
	undo           bool
}

func (a *app) controlCommand(kind control.Kind, cmd *cobra.Command) *cobra.Command {
	var flags controlFlags
	cmd.Flags().StringVar(&flags.comment, "comment", "", fmt.Sprintf("why, in up to %d characters of `text`", control.MaxComment))
	cmd.Flags().BoolVar(&flags.undo, "undo", false, "end it")
	if kind != control.Deny { // a bad release must not come back unattended
		cmd.Flags().StringVar(&flags.lasts, "for", "", "end it after this `duration`, such as 2h or 7d")
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		ctx, c := cmd.Context(), control.Control{Kind: kind, Cluster: a.clusterName, Comment: flags.comment}
		if len(args) > 0 {
			c.Target = args[0]
		}
		lasts, err := flags.check(c, cmd.Flags().Changed("for"))
		if err != nil {
			return err
		}
		d, err := a.desk(ctx, flags.undo)
		if err != nil {
			return err
		}
		if flags.undo {
			return a.undoControl(ctx, d, c)
		}
		return a.giveControl(ctx, d, c, lasts)
	}
	return cmd
}

func (f controlFlags) check(c control.Control, timed bool) (time.Duration, error) {
	if err := controls.CheckComment(f.comment); err != nil && (!f.undo || f.comment != "") {
		return 0, fmt.Errorf("--comment: %w", err)
	}
	if c.Kind == control.Silence {
		if err := controls.CheckKey(c.Target); err != nil {
			return 0, err
		}
	}
	switch {
	case timed && f.undo:
		return 0, errors.New("--undo ends it now; leave out --for")
	case !timed && !f.undo && c.Kind == control.Silence:
		return 0, errors.New("--for: say how long, such as 2h, since a silence must end")
	case !timed:
		return 0, nil
	}
	var lasts config.Duration
	if err := lasts.UnmarshalText([]byte(f.lasts)); err != nil {
		return 0, fmt.Errorf("--for: %w", err)
	} else if lasts == 0 {
		return 0, errors.New("--for: that would end at once; give a time such as 2h")
	}
	return time.Duration(lasts), nil
}

func (a *app) giveControl(ctx context.Context, d desk, c control.Control, lasts time.Duration) (err error) {
	typed := c.Target
	if c, err = d.Aim(ctx, c); err != nil {
		return err
	}
	given, err := d.Give(ctx, c, lasts)
	if err != nil {
		return fmt.Errorf("the %s may not have been stored: %w", c.Kind, err)
	}
	findings := []finding.Finding{given.Finding()}
	var notes []string
	if c.Kind.NamesRelease() && c.Target != typed {
		notes = append(notes, fmt.Sprintf("%s is the release's full name: its line of images, then its version. The %s covers every image of it.", c.Target, c.Kind))
	}
	switch c.Kind {
	case control.Deny:
		// The stack would soon move what is to be listed, but a slow cluster must not hold it back.
		const headStart = 2 * time.Second
		defer time.AfterFunc(headStart, func() { d.wake() }).Stop()
		users, advice := d.users(ctx, c)
		findings, notes = append(findings, users...), append(notes, advice...)
	case control.Expedite:
		for _, other := range d.InForce(ctx).Of(control.Deny).List {
			if other.Target == c.Target {
				notes = append(notes, "It stays denied: "+other.Quote())
			}
		}
	case control.Silence:
		notes = append(notes, d.silenced(ctx, given.Control))
	}
	return a.reportControl(findings, append(notes, d.wake())...)
}

func (a *app) undoControl(ctx context.Context, d desk, like control.Control) error {
	match := func(c control.Control) bool { return c.Target == like.Target }
	if like.Kind.NamesRelease() {
		target, err := d.given(ctx, like)
		if err != nil {
			return err
		}
		like.Target = target
	}
	ended, left, err := d.Undo(ctx, like, match)
	if err != nil {
		return err
	}
	var findings []finding.Finding
	var notes []string
	for _, e := range ended {
		findings = append(findings, e.Finding())
	}
	for _, c := range left {
		notes = append(notes, "This one stands: "+c.Quote())
	}
	return a.reportControl(findings, append(notes, d.wake())...)
}

// given finds the target under which a release has a control. Its images may be long gone, so the controls themselves are asked first.
func (d desk) given(ctx context.Context, like control.Control) (string, error) {
	standing := d.InForce(ctx)
	if standing.Err != nil {
		return "", standing.Err
	}
	targets := func(names release.List) (found []string) {
		for _, c := range standing.Of(like.Kind).List {
			if slices.ContainsFunc(names, func(name string) bool {
				return slices.Contains(c.Release(), name) || c.Release().Has(release.ParseName(name))
			}) {
				found = append(found, c.Target)
			}
		}
		return slices.Compact(slices.Sorted(slices.Values(found)))
	}
	if found := targets(release.List{like.Target}); len(found) == 1 {
		return found[0], nil
	}
	rel, err := d.Resolve(ctx, like.Target)
	if found := targets(rel.List()); err == nil && len(found) > 0 && !slices.Contains(found, rel.Name) {
		return found[0], nil
	}
	return rel.Name, err
}

// reportControl exits 0 whatever the findings say, since the control is stored.
func (a *app) reportControl(findings []finding.Finding, notes ...string) error {
	if err := a.printFindings(findings); err != nil {
		return err
	}
	for _, note := range notes {
		fmt.Fprintln(a.stderr, a.invocation("").Complete(finding.Plain(note)))
	}
	return nil
}
