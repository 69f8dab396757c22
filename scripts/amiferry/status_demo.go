package main

import (
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/amiferry/amiferry/shared/app/status/page"
	"github.com/amiferry/amiferry/shared/sim/demo"
)

func (a *app) demoFleetCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "fleet",
		Short:   "Write the status page of a simulated company in mid-rollout",
		Long:    "Write what amiferry status -o html would. On a terminal, it writes a temporary file and names it.",
		Example: "  amiferry demo fleet > fleet.html",
		Args:    noArguments,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if a.output == formatJSON {
				return errors.New("the demo is a page, and has no JSON form")
			}
			s, err := demo.Fleet(cmd.Context())
			if err != nil {
				return err
			}
			a.complete(s.Findings)
			if !isTerminal(a.stdout) {
				return page.Write(a.stdout, s)
			}
			file, err := os.CreateTemp("", "amiferry-fleet-*.html")
			if err != nil {
				return err
			}
			if err := errors.Join(page.Write(file, s), file.Close()); err != nil {
				return err
			}
			_, err = fmt.Fprintln(a.stdout, "Open this in a browser:", file.Name())
			return err
		},
	}
}
