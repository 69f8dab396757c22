package bootcheck_test

import (
	"strings"
	"testing"

	"github.com/amiferry/amiferry/shared/job/bootcheck"
	ft "github.com/amiferry/amiferry/shared/sim/rigtest"
)

func TestAdviceNamesOnlyTheMirrorThatHoldsTheCopy(t *testing.T) {
	const config = `{stackName: %s, mirrors: [{name: base, source: {owner: "999988887777", name: %q, region: us-east-1}, regions: [eu-west-1], publish: /base}]}`
	w := ft.New(t, config, "first", "os-*")
	source := w.Release("os-1")
	w.Settle()
	s := bootcheck.Subject{Region: ft.Home, Image: bootcheck.Source{ID: source.ID}, ParameterPrefix: "ssm:"}
	for name, tc := range map[string]struct {
		stack, pattern string
		follows        bool
	}{
		"its own copy":        {"first", "os-*", true},
		"another stack's":     {"second", "os-*", false},
		"an earlier source's": {"first", "server-*", false},
	} {
		findings, _, err := w.Neighbour(config, tc.stack, tc.pattern).Jobs().Checker.Check(t.Context(), []bootcheck.Subject{s})
		ft.Must(t, err)
		ft.Says(t, findings, "attention ImageNotFound", "Use its copy in eu-west-1: "+w.CopyOf(source.Ref, ft.Home).ID)
		ft.Equal(t, name, strings.Contains(findings[0].Next, "name the image ssm:/base/x86_64"), tc.follows)
	}
}
