package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/amiferry/amiferry/shared/app/reimage"
	"github.com/amiferry/amiferry/shared/cluster/eksa"
	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/input"
)

func registerProbe(cmd *cobra.Command, p *reimage.Probe) {
	cmd.Flags().BoolVar(&p.Offline, "offline", false, "do not contact the image servers")
	cmd.Flags().BoolVar(&p.Verify, "verify", false, "download and hash the old and new images, to tell a move for certain")
	cmd.MarkFlagsMutuallyExclusive("offline", "verify")
}

// eksaFlags are the flags of check that concern EKS Anywhere.
type eksaFlags struct {
	probe    reimage.Probe
	current  []string
	hardware string
}

func (f *eksaFlags) register(cmd *cobra.Command) {
	cmd.Flags().StringArrayVar(&f.current, "current", nil, "compare with this manifest `file` in place of the live cluster; may be repeated")
	cmd.Flags().StringVar(&f.hardware, "hardware-csv", "", "the hardware `file`: every machine with --current, or else machines to add")
	registerProbe(cmd, &f.probe)
}

func (f eksaFlags) files() []string { return append([]string{f.hardware}, f.current...) }

func (a *app) checkEKSA(ctx context.Context, manifests []input.Manifest, flags eksaFlags) ([]eksa.Row, []finding.Finding, error) {
	proposed, err := eksa.Parse(manifests)
	if err != nil {
		return nil, nil, err
	}
	state, err := a.currentBareMetal(ctx, flags)
	if err != nil {
		return nil, nil, err
	}
	edit, err := eksa.Propose(state, proposed)
	if err != nil {
		return nil, nil, err
	}
	answers, err := a.probe(flags.probe).Ask(ctx, edit)
	if err != nil {
		return nil, nil, err
	}
	return edit.Rows(), edit.Judge(answers, a.clock.Now()), nil
}

func (a *app) currentBareMetal(ctx context.Context, flags eksaFlags) (eksa.State, error) {
	hosts, err := a.readHardware(flags.hardware)
	if err != nil {
		return eksa.State{}, err
	}
	if len(flags.current) == 0 {
		client, err := a.oneCluster(ctx)
		if p, ok := errors.AsType[*finding.Problem](err); ok && p.Reason == finding.KubeconfigInvalid {
			p.Next += " With no cluster at hand, use --current and --hardware-csv."
		}
		if err != nil {
			return eksa.State{}, err
		}
		state, err := eksa.Observe(ctx, client, a.kubectlFlags())
		state.AddHosts(hosts)
		return state, err
	}
	if a.ownKubeconfig() || a.clusterName != "" {
		return eksa.State{}, errors.New("--current stands in for the live cluster; leave out either it, or --kubeconfig, --context and --cluster")
	}
	if flags.hardware == "" {
		return eksa.State{}, errors.New("--current needs --hardware-csv, to count the spare machines")
	}
	manifests, err := a.readManifests(flags.current)
	if err != nil {
		return eksa.State{}, err
	}
	current, err := eksa.Parse(manifests)
	return eksa.Offline(current, hosts), err
}

func (a *app) readHardware(file string) ([]eksa.Host, error) {
	if file == "" {
		return nil, nil
	}
	name, data, err := a.readInput(file, eksa.MaxHardwareSize)
	if err != nil {
		return nil, err
	}
	return eksa.ParseHardware(name, data)
}

func (a *app) kubectlFlags() (flags eksa.Kubectl) {
	if a.kubeconfig != "" {
		flags = append(flags, "--kubeconfig", a.kubeconfig)
	}
	if a.kubeContext != "" {
		flags = append(flags, "--context", a.kubeContext)
	}
	return flags
}

func (a *app) probe(p reimage.Probe) reimage.Probe {
	p.BeforeDownload = func() { fmt.Fprintln(a.stderr, "Downloading the old and new images to hash them.") }
	return p
}

func (a *app) printNodeGroups(groups []eksa.Row) {
	if len(groups) == 0 {
		return
	}
	var rows [][]string
	for _, g := range groups {
		rolls, scales, needed := "", "", strconv.Itoa(g.Needed)
		if len(g.Rolls) > 0 {
			rolls = "yes (" + strings.Join(g.Rolls, ", ") + ")"
		}
		if g.From != g.To {
			scales = fmt.Sprintf("%d -> %d", g.From, g.To)
		}
		if g.Total != g.Needed {
			needed += fmt.Sprintf(" (%d in all)", g.Total)
		}
		rows = append(rows, []string{g.Cluster, g.Group, cmp.Or(rolls, "no"), cmp.Or(scales, "no"), g.Selector, needed, strconv.Itoa(g.Free)})
	}
	a.printTable([]string{"CLUSTER", "GROUP", "ROLLS", "SCALES", "SELECTOR", "SPARES NEEDED", "SPARES FREE"}, rows)
	fmt.Fprintln(a.stdout)
}
