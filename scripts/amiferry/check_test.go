package main

import (
	"errors"
	"strings"
	"testing"

	"github.com/amiferry/amiferry/shared/finding"
)

func TestCheckTakesFilesInEveryForm(t *testing.T) {
	c := eksaWithFiles(t)
	cluster, configs, _ := strings.Cut(strings.NewReplacer("count: 1", "count: 3", "/old/", "/new/").Replace(c.manifest), "---")
	c.write("a.yaml", cluster)
	c.write("b.yaml", configs+"---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: other}}")
	for _, files := range []string{"-f a.yaml -f b.yaml", "-f a.yaml b.yaml", "a.yaml b.yaml", "-f - -f b.yaml"} {
		c.stdin = strings.NewReader(cluster)
		c.run("check "+files+eksaOffline, exitRemains, "ScaleWithRoll")
	}
	c.run("check -f b.yaml"+eksaOffline, exitRemains, "SpareMissing", "!ScaleWithRoll")
}

func TestCheckCompletesItsCommandsInEitherFormat(t *testing.T) {
	for _, output := range []format{formatText, formatJSON} {
		var out strings.Builder
		a := &app{stdout: &out, output: output, configPath: "other.yaml"}
		err := a.reportCheck(nil, []finding.Finding{{State: finding.Attention, Next: "amiferry copy ami-0000000a"}})
		if want := "amiferry copy ami-0000000a --config other.yaml"; !errors.Is(err, errRemains) || !strings.Contains(out.String(), want) {
			t.Errorf("got %v, want %q in:\n%s", err, want, &out)
		}
	}
}

func TestCheckRefusesBadInput(t *testing.T) {
	c := eksaWithFiles(t)
	c.write("empty.yaml", "")
	c.write("capi.yaml", "{apiVersion: cluster.x-k8s.io/v1beta1, kind: Cluster, metadata: {name: prod}}")
	for line, want := range map[string]string{
		"check":                                    "nothing to check",
		"check -f absent.yaml":                     "absent.yaml",
		"check -f empty.yaml":                      "empty.yaml has no object that amiferry can check",
		"check -f old.yaml capi.yaml":              "capi.yaml has no object that amiferry can check",
		"check -f hardware.csv":                    "hardware.csv",
		"check -f - --current -":                   "only once",
		"check -f old.yaml":                        "use --current and --hardware-csv",
		"check -f old.yaml --current old.yaml":     "--current needs --hardware-csv",
		"check -f old.yaml --offline --verify":     "offline verify",
		"check old.yaml --context a" + eksaOffline: "leave out either",
	} {
		c.run(line, exitError, want)
	}
}
