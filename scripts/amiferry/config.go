package main

import "github.com/spf13/cobra"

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
