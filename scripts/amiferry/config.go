package main

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/config/kind"
	"github.com/amiferry/amiferry/shared/finding"
)

// starter is a first config. It is not a text/template, whose reflection would
// keep every EC2 call in the binary.
func starter(c config.Cluster) string {
	stack, cluster := "# region: eu-west-1  # where the stack lives\n", ""
	if c.Region != "" {
		cluster = "    region: " + c.Region + "\n"
		stack = "region: " + c.Region + `  # where the stack lives

# Failed launches reach amiferry through a CloudTrail trail. Without one, it
# still notices within 5 minutes. true creates one; false says that one exists.
# trail: true
`
	}
	if c.Account != "" {
		stack += "\n# The stack's account. Set it, so that a member's credentials cannot pass for the hub's.\n# hub: \"111122223333\"\n"
		cluster += fmt.Sprintf("    account: %q  # a member; the stack lives in the hub\n", c.Account)
	}
	if c.EKSCluster != "" {
		cluster += fmt.Sprintf("    eksCluster: %q  # its name in EKS\n", c.EKSCluster)
	} else if kind.Of(c.Kind).Kubeconfig {
		cluster += fmt.Sprintf("    kubeconfigSecret: %q  # filled by: amiferry connect\n", "amiferry/"+c.Name)
	}
	if kind.Of(c.Kind).Copies {
		cluster += "    mode: " + string(c.Mode) + "  # from the most careful: report, propose, repair, follow\n"
	} else if kind.Of(c.Kind).Pins {
		cluster += "    mode: " + string(c.Mode) + "  # propose, or follow to move the pins that you adopt\n"
	}
	return fmt.Sprintf(`# All keys are in docs/reference/configuration.md. Check this file with: amiferry config
version: 1
%s
notify:
  emails: []  # such as [ops@example.com]

clusters:
  - name: %q
    kind: %s
%s`, stack, c.Name, c.Kind, cluster)
}

func (a *app) initCommand() *cobra.Command {
	var mode, member string
	cmd := &cobra.Command{
		Use:   "init",
		Short: "Write an amiferry.yaml for the current cluster",
		Long: `Read the name, platform and region of the cluster that kubectl would use, and write a short config.
An existing file is never overwritten. If the cluster is not in the account of your AWS credentials,
init writes its account where the kubeconfig shows it, and otherwise says so.`,
		Example: `  amiferry init
  amiferry init --mode report
  amiferry init --account 444455556666
  amiferry init --context staging --config staging.yaml`,
		Args: noArguments,
		RunE: func(cmd *cobra.Command, _ []string) error {
			path := cmp.Or(a.configPath, config.DefaultPath)
			chosen, err := config.ParseMode(mode)
			if err != nil {
				return fmt.Errorf("--mode: %w", err)
			}
			cluster, err := a.discover(cmd.Context(), member)
			if err != nil {
				return err
			}
			cluster.Name, cluster.Mode = cmp.Or(a.clusterName, cluster.Name), config.DefaultMode(cluster.Kind)
			if cmd.Flags().Changed("mode") {
				cluster.Mode = chosen
			}
			text := starter(cluster)
			cfg, err := config.Parse(path, []byte(text))
			if err != nil {
				return fmt.Errorf("%w\nnothing was written; choose another name with --cluster, or correct --mode or --account", err)
			}
			if err := writeNew(path, text); err != nil {
				return err
			}
			if a.output == formatJSON {
				return a.printExactJSON(cfg)
			}
			first := "Add an address to notify.emails, then run"
			if cluster.Account != "" {
				first = "Set hub, and add an address to notify.emails. Then run, with the hub's credentials"
			}
			fmt.Fprintf(a.stdout, "Wrote %s for the %s cluster %s.\n%s: %s\n", finding.Plain(path), cluster.Kind, cluster.Name, first, a.invocation("").Complete(nextSteps(cluster)))
			return nil
		},
	}
	cmd.Flags().StringVar(&mode, "mode", string(config.Follow), "report, propose, repair or follow: the `mode` to write for an OKD cluster; for Karpenter, propose unless given")
	cmd.Flags().StringVar(&member, "account", "", "the `id` of the cluster's AWS account, if the stack will live in another")
	return cmd
}

// nextSteps puts the deployment first where connect needs its roles.
func nextSteps(c config.Cluster) string {
	steps := []string{"cdk deploy"}
	if c.Account != "" {
		steps = append(steps, "and deploy in account "+c.Account+" the output of: amiferry member-template")
	}
	switch {
	case c.EKSCluster != "":
		steps = append(steps, "and then run: amiferry connect")
	case kind.Of(c.Kind).Kubeconfig && c.Account == "":
		return "amiferry connect"
	case kind.Of(c.Kind).Kubeconfig:
		steps[0] = "amiferry connect\nand then: cdk deploy"
	}
	return strings.Join(steps, "\n")
}

func writeNew(path, text string) error {
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if errors.Is(err, fs.ErrExist) {
		return fmt.Errorf("%s exists, and was left as it is; edit it, or name another file with --config", path)
	} else if err != nil {
		return err
	}
	_, err = f.WriteString(text)
	return errors.Join(err, f.Close())
}

func (a *app) configCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "config",
		Short: "Check the config and print it as amiferry reads it, offline",
		Example: `  amiferry config
  amiferry config --config staging.yaml -o json`,
		Args: noArguments,
		RunE: func(*cobra.Command, []string) error {
			cfg, err := a.config()
			if err != nil {
				return err
			}
			if a.output == formatJSON {
				return a.printExactJSON(cfg)
			}
			data, err := cfg.YAML()
			if err == nil {
				_, err = a.stdout.Write(data)
			}
			return err
		},
	}
}
