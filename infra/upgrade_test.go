package infra_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/amiferry/amiferry/infra/e2e/cfn"
	"github.com/amiferry/amiferry/infra/e2e/programs"
	"github.com/amiferry/amiferry/shared/sim/upgrade"
)

// CloudFormation replaces a resource whose logical id changes.
func TestVersion1LogicalIDsAndOutputs(t *testing.T) {
	var none upgrade.Names
	stacks := map[string]any{}
	for _, tp := range cfn.Synth(t, string(none.Read(t, "amiferry.yaml"))) {
		types := map[string]string{}
		for id, r := range tp.Resources {
			types[id] = r.Type
		}
		stack := map[string]any{"resources": types}
		if len(tp.Outputs) > 0 {
			stack["outputs"] = tp.Outputs
		}
		stacks[filepath.Base(tp.Path)] = stack
	}
	none.Check(t, "stacks.json", stacks)
}

// The importer is kept as text, so that no refactoring tool updates it.
func TestVersion1GoAPICompiles(t *testing.T) {
	dir := t.TempDir()
	for name, content := range map[string]string{
		"importer.go": string(upgrade.Names{}.Read(t, "importer.go.txt")),
		"go.mod":      "module example.com/importer\n\ngo 1.26\n",
		"go.work":     "go 1.26.0\n\nuse .\nuse " + programs.Root(t) + "\n",
	} {
		programs.Must(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600))
	}
	cmd := exec.CommandContext(t.Context(), "go", "build", ".")
	cmd.Dir = dir
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
}
