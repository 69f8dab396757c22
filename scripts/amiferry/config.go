package main

import (
	"errors"
	"io/fs"
	"os"

	"github.com/spf13/cobra"

	"github.com/amiferry/amiferry/shared/config"
)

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
			if _, err := os.Stat(config.DefaultPath); a.configPath == "" && errors.Is(err, fs.ErrNotExist) {
				a.warn(errors.New("this folder has no " + config.DefaultPath + ", so these are the defaults; amiferry init writes one"))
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
