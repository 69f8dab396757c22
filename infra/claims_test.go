package infra_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/aws/aws-cdk-go/awscdk/v2"

	"github.com/amiferry/amiferry/infra"
	"github.com/amiferry/amiferry/shared/config"
)

func TestFunctionsKnowTheNameOfAnotherAppsStack(t *testing.T) {
	out := t.TempDir()
	app := awscdk.NewApp(&awscdk.AppProps{Outdir: &out, PostCliContext: &map[string]any{"aws:cdk:bundling-stacks": []string{}}})
	cfg := config.Config{Mirrors: []config.Mirror{{Name: "base", Regions: []string{"eu-west-1"}, Source: config.Source{SSMParameter: "/base", Region: "us-east-1"}}}}
	if _, err := infra.New(awscdk.NewStack(app, new("Platform"), nil), "Amiferry", infra.Props{Config: cfg}); err != nil {
		t.Fatal(err)
	}
	files, err := filepath.Glob(filepath.Join(out, "asset.*", config.DefaultPath))
	if err != nil || len(files) == 0 {
		entries, _ := os.ReadDir(out)
		t.Fatalf("no function has a config: %v, %v", entries, err)
	}
	for _, file := range files {
		shipped, err := config.Load(file)
		equal(t, "error", nil, err)
		equal(t, "stackName", "Platform", shipped.StackName)
	}
}
