package main

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/natefinch/atomic"
	"github.com/spf13/cobra"

	"github.com/amiferry/amiferry/shared/app/starter"
	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/config/kind"
	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/input"
)

// initFlags are empty where they were not given.
type initFlags struct {
	mode, member, region string
	add                  bool
}

func (a *app) initCommand() *cobra.Command {
	var f initFlags
	cmd := &cobra.Command{
		Use:   "init",
		Short: "Write an amiferry.yaml for the current cluster, or add the cluster to one",
		Long: `Read the name, platform and region of the cluster that kubectl would use, and write a short config.
--cluster gives it another name. An existing file is never overwritten: --add appends to it, and keeps its comments.

Where neither the cluster, its kubeconfig nor its nodes show a region, init takes AWS_REGION.
If the cluster is not in the account of your AWS credentials, init writes its account where
the kubeconfig shows it, and otherwise says so.`,
		Example: `  amiferry init --mode report
  amiferry init --add --context staging
  amiferry init --account 444455556666 --region eu-west-1`,
		Args: noArguments,
		RunE: func(cmd *cobra.Command, _ []string) error { return a.initCluster(cmd.Context(), f) },
	}
	cmd.Flags().StringVar(&f.mode, "mode", "", "the `mode` to write: report, propose, repair or follow (default follow for OKD, and propose for EKS and Karpenter)")
	cmd.Flags().StringVar(&f.member, "account", "", "the `id` of the cluster's AWS account, if the stack will live in another")
	cmd.Flags().StringVar(&f.region, "region", "", "the cluster's `region`, if it shows none; for a cluster outside AWS, the stack's")
	cmd.Flags().BoolVar(&f.add, "add", false, "append the cluster to the config, if there is one")
	return cmd
}

// configFile is the file that init writes.
type configFile struct {
	path   string
	exists bool
	// text and config are what it held when the command began.
	text   []byte
	config config.Config
}

// openConfig takes the file for absent unless add is set. Writing it then fails if it is not.
func (a *app) openConfig(add bool) (file configFile, err error) {
	file.path = cmp.Or(a.configPath, config.DefaultPath)
	if !add {
		return file, nil
	}
	if file.text, err = input.ReadFile(file.path, input.MiB); errors.Is(err, fs.ErrNotExist) {
		return file, nil
	} else if err != nil {
		return file, err
	}
	file.exists = true
	file.config, err = config.Parse(file.path, file.text)
	return file, err
}

// with is the file's text with one more cluster.
func (file configFile) with(c config.Cluster) ([]byte, error) {
	if file.exists {
		return starter.Add(file.path, file.text, c)
	}
	return starter.New(c), nil
}

func (file configFile) write(text []byte) error {
	if !file.exists {
		return writeNew(file.path, text)
	}
	path, err := filepath.EvalSymlinks(file.path) // a rename would replace the link
	if err != nil {
		return err
	}
	if now, err := input.ReadFile(path, input.MiB); err != nil || !bytes.Equal(now, file.text) {
		return cmp.Or(err, fmt.Errorf("%s was changed meanwhile, and was left as it is; run the command again", file.path))
	}
	return atomic.WriteFile(path, bytes.NewReader(text))
}

func (a *app) initCluster(ctx context.Context, f initFlags) error {
	mode, err := config.ParseMode(cmp.Or(f.mode, string(config.Follow)))
	if err != nil {
		return fmt.Errorf("--mode: %w", err)
	}
	file, err := a.openConfig(f.add)
	if err != nil {
		return err
	}
	cluster, err := a.detect(ctx, f, file)
	if err != nil {
		return err
	}
	cluster.Name, cluster.Mode = cmp.Or(a.clusterName, cluster.Name), config.DefaultMode(cluster.Kind)
	if f.mode != "" {
		cluster.Mode = mode
	}
	text, err := file.with(cluster)
	if err != nil {
		return fmt.Errorf("%w\nnothing was written", err)
	}
	cfg, err := config.Parse(file.path, text)
	if err != nil {
		return fmt.Errorf("%w\nnothing was written; choose another name with --cluster, or correct --mode or --account", err)
	}
	if err := file.write(text); err != nil {
		return err
	}
	if a.output == formatJSON {
		return a.printExactJSON(cfg)
	}
	a.printInit(file, cluster)
	return nil
}

var modeMeanings = map[config.Mode]string{
	config.Report:  "amiferry will only say what is wrong",
	config.Propose: "amiferry will propose edits, and change nothing in the cluster",
	config.Repair:  "amiferry will change only what cannot launch a node",
	config.Follow:  "amiferry will change the cluster. To only watch at first, set it to report",
}

func (a *app) printInit(file configFile, c config.Cluster) {
	run, first := a.invocation(""), "Add an address to notify.emails, then run"
	if file.exists {
		fmt.Fprintf(a.stdout, "Added the %s cluster %s to %s.\n", c.Kind, c.Name, finding.Plain(file.path))
		run.Cluster, first = c.Name, "Next, run"
	} else {
		fmt.Fprintf(a.stdout, "Wrote %s for the %s cluster %s.\n", finding.Plain(file.path), c.Kind, c.Name)
	}
	if kind.Of(c.Kind).Advances() {
		fmt.Fprintf(a.stdout, "Its mode is %s, so %s.\n", c.Mode, modeMeanings[c.Mode])
	}
	switch {
	case c.Account == "":
	case !file.exists:
		first = "Set hub, and add an address to notify.emails. Then run, with the hub's credentials"
	case file.config.Hub == "":
		first = "Set hub. Then run, with the hub's credentials"
	default:
		first += ", with the hub's credentials"
	}
	fmt.Fprintf(a.stdout, "%s:\n%s\n", first, run.Complete(nextSteps(c)))
}

// nextSteps puts the deployment first where connect needs its roles.
func nextSteps(c config.Cluster) string {
	const deploy = "cdk deploy --all"
	steps := []string{deploy}
	if c.Account != "" {
		steps = append(steps, "Deploy in account "+c.Account+" the output of:\namiferry member-template")
	}
	switch {
	case kind.Of(c.Kind).NodeGroups:
		steps = append(steps, "Only if the cluster runs Karpenter:\namiferry connect")
	case c.EKSCluster != "":
		steps = append(steps, "Then run:\namiferry connect")
	case kind.Of(c.Kind).Kubeconfig:
		steps[0] = "amiferry connect\n" + deploy
	}
	return strings.Join(steps, "\n")
}

func writeNew(path string, text []byte) error {
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if errors.Is(err, fs.ErrExist) {
		return fmt.Errorf("%s exists, and was left as it is; add this cluster to it with --add, or name another file with --config", path)
	} else if err != nil {
		return err
	}
	_, err = f.Write(text)
	return errors.Join(err, f.Close())
}
