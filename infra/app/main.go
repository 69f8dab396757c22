// Command app is the CDK app that cdk.json names.
//
// Context: config is the config file, and binaries a folder of built functions.
package main

import (
	"fmt"
	"os"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/jsii-runtime-go"
	"github.com/cdklabs/cdk-nag-go/cdknag/v2"

	"github.com/amiferry/amiferry/infra"
	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/finding"
)

func main() {
	if err := synth(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func synth() error {
	defer jsii.Close()
	app := awscdk.NewApp(nil)
	setting := func(key string) string {
		value, _ := app.Node().TryGetContext(&key).(string)
		return value
	}
	cfg, warnings, err := config.LoadWithWarnings(setting("config"))
	for _, w := range warnings {
		fmt.Fprintln(os.Stderr, "warning:", finding.Plain(w.Error()))
	}
	if err != nil {
		return err
	}
	if _, err := infra.NewStacks(app, infra.Props{Config: cfg, Binaries: setting("binaries")}); err != nil {
		return err
	}
	awscdk.Aspects_Of(app).Add(cdknag.NewAwsSolutionsChecks(&cdknag.NagPackProps{Reports: new(false)}), nil)
	app.Synth(nil)
	return nil
}
