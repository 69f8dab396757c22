package diagnose_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/amiferry/amiferry/shared/client/cloud"
	"github.com/amiferry/amiferry/shared/client/event"
	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/image"
	"github.com/amiferry/amiferry/shared/job/mirror"
	"github.com/amiferry/amiferry/shared/sim/ec2sim"
	"github.com/amiferry/amiferry/shared/sim/programs"
	"github.com/amiferry/amiferry/shared/sim/rig"
)

// These are the ids and names in the sample events.
const (
	noENA      = "ami-0123456789abcdef0"
	foreign    = "ami-0c4afb3332ab4602d"
	templateID = "lt-0123456789abcdef0"
	cluster    = "demo.example.com"
	nodes      = "nodes." + cluster
)

var (
	kopsTags   = map[string]string{cloud.TagLegacyCluster: cluster, cloud.TagInstanceGroup: "nodes"}
	configured = config.Config{Clusters: []config.Cluster{{Name: cluster, Kind: config.Kops, Region: rig.Region}}}
	kopsSteps  = []string{"kops edit instancegroup nodes --name " + cluster, "kops update cluster", "kops rolling-update cluster"}
)

// world has an image without ENA, and a template and group that launch an image on c5.large.
func world(cfg config.Config, region, imageID string, tags map[string]string) *rig.Rig {
	r := rig.New(cfg)
	r.EC2.AddImage(ec2sim.Image{Image: image.Image{Ref: image.Ref{Region: region, ID: noENA}, Name: "k8s-1.8-jessie"}})
	r.EC2.AddTemplate(ec2sim.LaunchTemplate{ID: templateID, Name: nodes, Region: region, Versions: []cloud.Template{{Image: imageID, InstanceType: "c5.large", Tags: tags}}})
	addGroup(r, region, nodes, tags)
	r.TakeEvents()
	return r
}

func addGroup(r *rig.Rig, region, name string, tags map[string]string) {
	r.EC2.AddGroup(region, cloud.Group{Name: name, Tags: tags, Launches: []cloud.Launch{{Template: cloud.TemplateRef{ID: templateID, Version: cloud.Latest}}}})
}

func read(t *testing.T, path string) json.RawMessage {
	t.Helper()
	data, err := os.ReadFile(path)
	programs.Must(t, err)
	return data
}

func sample(t *testing.T, name string) json.RawMessage {
	return read(t, filepath.Join(programs.Root(t), "events", name))
}

// deliver returns the texts of the notifications that events lead to.
func deliver(t *testing.T, r *rig.Rig, events ...json.RawMessage) (texts []string) {
	t.Helper()
	for _, e := range events {
		r.Emit(e)
	}
	_, err := r.Deliver(t.Context())
	programs.Must(t, err)
	for _, m := range r.TakeMessages() {
		// Mail is wrapped, so a phrase may be whole only in its finding.
		text := m.Text
		for _, f := range m.Findings {
			text += f.Message + "\n" + f.Next + "\n"
		}
		texts = append(texts, text)
	}
	return texts
}

// wantOne wants one notification with all the phrases, or with no phrases, none.
func wantOne(t *testing.T, texts []string, phrases ...string) {
	t.Helper()
	if len(texts) != min(len(phrases), 1) {
		t.Fatalf("got %d notifications: %q", len(texts), texts)
	}
	for _, phrase := range phrases {
		if !strings.Contains(texts[0], phrase) {
			t.Errorf("%q is not in:\n%s", phrase, texts[0])
		}
	}
}

func groupFailed(r *rig.Rig, name, message string) json.RawMessage {
	return r.Events.Envelope(rig.Region, "aws.autoscaling", event.TypeGroupLaunchFailed, fmt.Appendf(nil, `{"AutoScalingGroupName": %q, "StatusMessage": %q}`, name, message))
}

func TestTheSampleEventsNameCauseAndCure(t *testing.T) {
	cause := []string{nodes, noENA, "c5.large requires ENA", "can boot: c4.large"}
	for _, file := range []string{"asg-launch-unsuccessful.json", "createfleet-failed.json"} {
		for name, tc := range map[string]struct {
			cfg  config.Config
			tags map[string]string
			cure []string
		}{
			"a configured cluster":       {configured, kopsTags, kopsSteps},
			"an unconfigured cluster":    {config.Config{}, kopsTags, kopsSteps},
			"not kops, despite the name": {configured, nil, []string{"wherever this launch is defined"}},
		} {
			t.Run(file+"/"+name, func(t *testing.T) {
				r := world(tc.cfg, rig.Region, noENA, tc.tags)
				wantOne(t, deliver(t, r, sample(t, file)), append(tc.cure, cause...)...)
				if writes := r.EC2.TakeCalls().Writes(); len(writes) > 0 {
					t.Errorf("it wrote: %v", writes)
				}
			})
		}
	}
}

func TestAFaultThatEC2ShowsCuredSendsNothing(t *testing.T) {
	for _, cfg := range []config.Config{{}, configured} {
		r := world(cfg, rig.Region, noENA, kopsTags)
		r.EC2.EditImage(image.Ref{Region: rig.Region, ID: noENA}, func(img *ec2sim.Image) { img.ENA = true })
		wantOne(t, deliver(t, r, sample(t, "asg-launch-unsuccessful.json"), sample(t, "createfleet-failed.json"), groupFailed(r, "deleted", "Bad AMI.")))
	}
}

func TestOtherFailuresOfAnUnwatchedGroupSendAndReadNothing(t *testing.T) {
	r := world(config.Config{}, rig.Region, noENA, kopsTags)
	wantOne(t, deliver(t, r, groupFailed(r, nodes, "We currently do not have sufficient c5.large capacity.")))
	if calls := r.EC2.TakeCalls(); len(calls) > 0 {
		t.Errorf("calls: %v", calls)
	}
}

func TestAStormGivesOneNotification(t *testing.T) {
	fleet := sample(t, "createfleet-failed.json")
	groups := func(r *rig.Rig, i int) json.RawMessage {
		return groupFailed(r, []string{nodes, "spot." + cluster}[i%2], "ENA is required.")
	}
	for name, tc := range map[string]struct {
		cfg   config.Config
		event func(*rig.Rig, int) json.RawMessage
	}{
		"groups, with sweeps between":       {configured, groups},
		"groups of an unconfigured cluster": {config.Config{}, groups},
		"a fleet that varies its type": {config.Config{}, func(r *rig.Rig, i int) json.RawMessage {
			return json.RawMessage(strings.NewReplacer("c5.large", []string{"c5.large", "m5.large", "t3.medium"}[i/50%3],
				"2026-09-01T09:00:00Z", r.Clock.Now().Format(time.RFC3339)).Replace(string(fleet)))
		}},
	} {
		t.Run(name, func(t *testing.T) {
			r := world(tc.cfg, rig.Region, noENA, kopsTags)
			addGroup(r, rig.Region, "spot."+cluster, map[string]string{cloud.TagLegacyCluster: cluster, cloud.TagInstanceGroup: "spot"})
			var texts []string
			for i := range 1000 {
				texts = append(texts, deliver(t, r, tc.event(r, i))...)
				if r.Clock.Advance(time.Second); i%300 == 0 {
					r.Emit(r.Events.Schedule(rig.Region))
				}
			}
			wantOne(t, texts, "ENARequired")
		})
	}
}

func TestAnotherRegionsIDLeadsToItsCopy(t *testing.T) {
	source, sibling := image.Ref{Region: "us-east-1", ID: foreign}, image.Ref{Region: "eu-central-1", ID: "ami-0000000b"}
	const local = "ami-0000000c"
	cfg := configured
	cfg.Mirrors = []config.Mirror{{Name: "base", Source: config.Source{Region: source.Region}, Regions: []string{rig.Region, sibling.Region}, Publish: "/images/base"}}
	for name, tc := range map[string]struct {
		id     string
		copies []image.Ref
		want   []string
	}{
		"the source":     {foreign, []image.Ref{{Region: rig.Region, ID: local}}, []string{"belongs to us-east-1", "copy in eu-west-1: " + local, " ssm:/images/base/x86_64"}},
		"a sibling copy": {sibling.ID, []image.Ref{sibling, {Region: rig.Region, ID: local}}, []string{"belongs to eu-central-1", "copy in eu-west-1: " + local}},
		"no copy yet":    {foreign, nil, []string{"amiferry copy " + foreign + " --from us-east-1 --to eu-west-1"}},
	} {
		t.Run(name, func(t *testing.T) {
			r := world(cfg, rig.Region, tc.id, kopsTags)
			r.EC2.AddImage(ec2sim.Image{Image: image.Image{Ref: source, Owner: "444455556666"}, Public: true})
			for _, ref := range tc.copies {
				tags := image.Lineage{Source: source, Key: image.KeyDefault}.AsTags()
				tags[string(mirror.Claim(r.Jobs().Mirrors.Stack, cfg.Mirrors[0]))] = "true"
				r.EC2.AddImage(ec2sim.Image{Image: image.Image{Ref: ref, Tags: tags}})
			}
			r.TakeEvents()
			wantOne(t, deliver(t, r, groupFailed(r, nodes, "The image id '["+tc.id+"]' does not exist.")), append(tc.want, kopsSteps...)...)
		})
	}
}

// outcome is what an event does: whether it wakes an OKD cluster in its region,
// and what it says in an account that has none.
type outcome struct {
	wakesOKD bool
	says     []string
	// hidden takes the image away, and inTemplate replaces it in the template.
	hidden     bool
	inTemplate string
}

var upstreamOutcomes = map[string]outcome{
	"composed/asg-launch-unsuccessful-ena.json":               {says: append([]string{nodes, noENA, "c5.large requires ENA", "can boot: c4.large"}, kopsSteps...)},
	"composed/createfleet-errorset-array.json":                {says: []string{noENA, "c5.large requires ENA", "fail too: m5.large"}},
	"composed/describeimages-ami-notfound.json":               {wakesOKD: true},
	"composed/runinstances-ami-disabled.json":                 {wakesOKD: true, hidden: true, says: []string{"ImageNotFound", noENA, "disabled"}},
	"composed/runinstances-ami-malformed.json":                {wakesOKD: true, says: []string{"ImageNotFound", "ami-0abcdef1234567890"}},
	"composed/runinstances-ami-notfound.json":                 {wakesOKD: true, says: []string{"ImageNotFound", foreign, "m6i.xlarge"}},
	"composed/runinstances-arch-mismatch.json":                {wakesOKD: true, says: []string{"ArchitectureMismatch", "m6g.large runs arm64"}},
	"composed/runinstances-authfailure-image.json":            {wakesOKD: true, hidden: true, says: []string{"ImageNotFound", "not shared"}},
	"composed/runinstances-ena-required.json":                 {wakesOKD: true, says: []string{"ENARequired", "can boot: c4.large"}},
	"composed/runinstances-launch-template-ami-notfound.json": {wakesOKD: true, inTemplate: foreign, says: []string{"Launch template " + nodes, foreign + " does not exist"}},
	"composed/runinstances-null-parameters.json":              {},
	"composed/tag-change-image.json":                          {},
	"doc/ami-state-available.json":                            {wakesOKD: true},
	"doc/ami-state-deregistered.json":                         {wakesOKD: true},
	"doc/ami-state-failed.json":                               {wakesOKD: true},
	"doc/asg-launch-unsuccessful.json":                        {},
	"doc/ebs-copysnapshot-failed.json":                        {},
	"doc/ebs-copysnapshot-succeeded.json":                     {},
	"real/deregisterimage-ok.json":                            {},
	"real/describeimages-ok-by-id.json":                       {},
	"real/describeimages-ok-filters.json":                     {},
	"real/runinstances-invalidparametervalue-not-ami.json":    {},
	"real/runinstances-vcpulimit.json":                        {},
}

func TestEveryEventFileHasItsOutcome(t *testing.T) {
	dir, upstream := programs.Upstream(t, "events")
	outcomes := upstreamOutcomes
	if upstream {
		files, err := filepath.Glob(filepath.Join(dir, "*", "*"))
		if err != nil || len(files) != len(outcomes) {
			t.Errorf("%d files, %d outcomes, error %v", len(files), len(outcomes), err)
		}
	} else {
		dir = filepath.Join(programs.Root(t), "events")
		outcomes = map[string]outcome{"asg-launch-unsuccessful.json": {says: kopsSteps}, "createfleet-failed.json": {says: []string{"ENARequired"}}}
	}
	t.Log("using the events in", dir)
	for file, want := range outcomes {
		t.Run(file, func(t *testing.T) {
			payload := read(t, filepath.Join(dir, file))
			e, err := event.Parse(payload)
			programs.Must(t, err)

			withOKD := rig.New(config.Config{Clusters: []config.Cluster{{Name: "okd", Kind: config.OKD, Region: e.Region}}})
			response, err := withOKD.Triage(t.Context(), payload)
			programs.Must(t, err)
			if diff := cmp.Diff(want.wakesOKD, strings.Contains(fmt.Sprint(response.Woken), "cluster/okd")); diff != "" {
				t.Errorf("wakes OKD: %s", diff)
			}

			launched := noENA
			if want.inTemplate != "" {
				launched = want.inTemplate
			}
			r := world(config.Config{}, e.Region, launched, kopsTags)
			graviton := r.EC2.Types[len(r.EC2.Types)-1]
			graviton.Name, graviton.Architectures = "m6g.large", []string{"arm64"}
			r.EC2.Types = append(r.EC2.Types, graviton)
			if want.hidden {
				r.EC2.EditImage(image.Ref{Region: e.Region, ID: noENA}, func(img *ec2sim.Image) { img.State = ec2sim.Disabled })
			}
			wantOne(t, deliver(t, r, payload), want.says...)
		})
	}
}
