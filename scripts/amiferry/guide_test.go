package main

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/amiferry/amiferry/shared/cluster/okd"
	"github.com/amiferry/amiferry/shared/image"
	"github.com/amiferry/amiferry/shared/sim/ec2sim"
	"github.com/amiferry/amiferry/shared/sim/karpentersim"
	"github.com/amiferry/amiferry/shared/sim/okdsim"
	"github.com/amiferry/amiferry/shared/sim/programs"
	"github.com/amiferry/amiferry/shared/sim/rig"
)

// shell runs one command line, checks its exit status, and returns its standard output.
type shell func(status int, line string) string

func (l *laptop) shell(status int, line string) string { return l.run(status, line) }

// scenes are the worlds in which the manual's commands run. Each starts in a folder of its own.
var scenes = map[string]func(*testing.T) shell{
	"a broken cluster": func(t *testing.T) shell {
		l := newLaptop(t)
		l.runMachineAPI(l.cluster)
		return l.shell
	},
	"init without connect": func(t *testing.T) shell {
		e := newEstate(t, "")
		programs.Must(t, os.Remove("amiferry.yaml"))
		programs.Must(t, os.Mkdir("auth", 0o700))
		programs.Must(t, os.Rename("prod.kc", "auth/kubeconfig"))
		e.run(0, "init --mode report --cluster prod --kubeconfig auth/kubeconfig")
		return e.shell
	},
	"a new cluster": func(t *testing.T) shell {
		e := newEstate(t, "")
		programs.Must(t, os.Remove("amiferry.yaml"))
		programs.Must(t, os.Rename("staging.kc", "staging.kubeconfig"))
		t.Setenv("KUBECONFIG", "prod.kc")
		return e.shell
	},
	"two clusters": func(t *testing.T) shell { return newEstate(t, "").shell },
	"a set in Git": func(t *testing.T) shell {
		e := newEstate(t, "")
		tracked := okdsim.Object(`metadata: {annotations: {argocd.argoproj.io/tracking-id: prod}}`)
		programs.Must(t, e.prod.Client.Patch(t.Context(), okd.MachineSets, "worker", tracked))
		programs.Must(t, os.MkdirAll("clusters/prod", 0o700))
		e.write("clusters/prod/worker.yaml", workerManifest(e.source))
		return e.shell
	},
	"public images": func(t *testing.T) shell {
		l := newLaptop(t)
		l.EC2.AddImage(ec2sim.Image{Public: true, Image: image.Image{
			Ref: image.Ref{Region: "us-east-1", ID: "ami-0123456789abcdef0"}, Owner: kopsUbuntu,
			Name: "ubuntu/images/hvm-ssd-gp3/ubuntu-noble-24.04-amd64-server-20260801",
		}})
		return l.shell
	},
	"own images": func(t *testing.T) shell {
		l := newPinnedLaptop(t)
		l.EC2.SetAlarm(ec2sim.Alarm{Account: ec2sim.Account, Region: rig.Region, Name: "checkout-errors"}, ec2sim.AlarmOK)
		l.EC2.AddImage(ec2sim.Image{Image: image.Image{Ref: image.Ref{Region: "us-east-1"}, Name: "cis-eks-1.34-x86_64-20260825", Boot: image.Boot{ENA: true}}})
		return func(status int, line string) string {
			l.run(0, "mirror")
			terms := okdsim.Object(`spec: {amiSelectorTerms: [{id: %s}]}`, l.EC2.Copies(rig.Region)[0].ID)
			programs.Must(t, l.eks.Client.Patch(t.Context(), karpentersim.Classes, "default", terms))
			l.Clock.Advance(time.Minute)
			return l.run(status, line+" --kubeconfig "+os.Getenv("KUBECONFIG"))
		}
	},
	"old kops images": func(t *testing.T) shell {
		l := newLaptop(t)
		_, l.EC2 = kopsApp(t)
		return l.shell
	},
	"bare metal": func(t *testing.T) shell {
		example := os.DirFS(filepath.Join(programs.Root(t), "shared/sim/eksatest/example"))
		c := eksaNewCLI(t)
		programs.Must(t, os.CopyFS(".", example))
		return func(status int, line string) string { return c.run(line, status) }
	},
	"a storage account": func(t *testing.T) shell {
		r := stageSetup(t)
		local := strings.NewReplacer("scos.vhd.gz", r.file, "https://ACCOUNT.blob.core.windows.net/vhd/scos.vhd", strings.Replace(r.to, "disk.vhd", "scos.vhd", 1))
		return func(status int, line string) string {
			return string(r.run(t, status, "", strings.Fields(local.Replace(line))[1:]...))
		}
	},
}

// step matches a block under "<!-- run: SCENE, exit N -->" or "<!-- save: SCENE, as FILE -->".
var step = regexp.MustCompile("(?s)<!-- (run|save): ([^,\n]+), (?:exit|as) (\\S+) -->\n```\\w+\n(.*?)\n```")

// A page's blocks of one scene run in order, so each sees what the earlier ones did.
func TestShownCommandsPrintWhatIsShown(t *testing.T) {
	played := map[string]bool{}
	for page, text := range manual(t) {
		for name, start := range scenes {
			if !strings.Contains(text, ": "+name+", ") {
				continue
			}
			played[name] = true
			t.Run(filepath.Base(page)+"/"+name, func(t *testing.T) {
				run := start(t)
				for _, m := range step.FindAllStringSubmatch(strings.ReplaceAll(text, "\\\n", ""), -1) {
					if m[2] == name {
						play(t, run, m[1], m[3], m[4])
					}
				}
			})
		}
	}
	eachMatch(t, `<!-- (?:run|save): ([^,\n]+)`, func(_, name string) error {
		if !played[name] {
			return fmt.Errorf("there is no scene %q", name)
		}
		return nil
	})
}

func play(t *testing.T, run shell, verb, argument, block string) {
	if verb == "save" {
		programs.Must(t, os.WriteFile(argument, []byte(block), 0o600))
		return
	}
	status, err := strconv.Atoi(argument)
	programs.Must(t, err)
	line, shown, _ := strings.Cut(block, "\n")
	printed := run(status, strings.TrimPrefix(line, "$ amiferry "))
	t.Logf("%s\n%s", line, printed)
	if err := printedInOrder(printed, shown); err != nil {
		t.Error(err)
	}
}

func TestTheGuideShowsNoOutputWithoutItsSource(t *testing.T) {
	eachMatch(t, "([^\n]*)\n```(?:console|text)\n", func(page, above string) error {
		if filepath.Base(filepath.Dir(page)) != "reference" && !strings.HasPrefix(above, "<!-- ") {
			return fmt.Errorf("output needs a comment above it that says where a test gets it; see developing.md")
		}
		return nil
	})
}
