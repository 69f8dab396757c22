// Package rigtest drives the rig for the tests of copies, mirrors and pruning,
// and fails the test on any error. No function links it.
package rigtest

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/image"
	"github.com/amiferry/amiferry/shared/job/prune"
	"github.com/amiferry/amiferry/shared/sim/ec2sim"
	"github.com/amiferry/amiferry/shared/sim/rig"
)

// The places and the publisher of the tests' images.
const (
	Home      = rig.Region
	Other     = "eu-central-1"
	Upstream  = "us-east-1"
	Publisher = "999988887777"
)

// Interval is the time between two sweeps.
const Interval = 5 * time.Minute

// World is one test's account.
type World struct {
	*rig.Rig
	T *testing.T
}

// New deploys a config, written with the verbs of fmt.
func New(t *testing.T, format string, args ...any) World {
	t.Helper()
	w := World{Rig: rig.New(config.Config{}), T: t}
	w.Configure(format, args...)
	return w
}

// Configure replaces the config.
func (w World) Configure(format string, args ...any) {
	w.T.Helper()
	var err error
	w.Config, err = config.Parse("amiferry.yaml", fmt.Appendf(nil, format, args...))
	Must(w.T, err)
	for _, member := range w.Config.Members() {
		w.EC2.Trust(member, true)
	}
}

// Release adds a public upstream image, later than any before it.
func (w World) Release(name string, edits ...func(*ec2sim.Image)) image.Image {
	w.Clock.Advance(time.Second)
	img := ec2sim.Image{Public: true, Image: image.Image{Ref: image.Ref{Region: Upstream}, Name: name, Owner: Publisher}}
	for _, edit := range edits {
		edit(&img)
	}
	return w.EC2.AddImage(img)
}

// Tick sweeps now.
func (w World) Tick() []finding.Finding {
	w.T.Helper()
	findings, err := w.Sweep(w.T.Context())
	Must(w.T, err)
	return findings
}

// Pass moves the clock and then sweeps.
func (w World) Pass(d time.Duration) []finding.Finding {
	w.T.Helper()
	w.Clock.Advance(d)
	return w.Tick()
}

// Settle sweeps, gives the copies that this starts their time, and sweeps again.
func (w World) Settle() []finding.Finding {
	w.T.Helper()
	w.Tick()
	return w.Pass(w.EC2.CopyTime)
}

// CopyOf is a region's newest copy of a source.
func (w World) CopyOf(source image.Ref, region string) (found ec2sim.Image) {
	w.T.Helper()
	for _, c := range w.EC2.Copies(region) {
		if c.Tags[image.TagSourceImage] == source.ID {
			found = c
		}
	}
	if found.ID == "" {
		w.T.Fatalf("%s has no copy of %s", region, source)
	}
	return found
}

// Names lists the names of a region's copies, from the oldest.
func (w World) Names(region string) (names []string) {
	for _, c := range w.EC2.Copies(region) {
		names = append(names, c.Name)
	}
	return names
}

// FillTags adds other people's tags to an image until it has a number of tags.
func (w World) FillTags(ref image.Ref, total int) {
	w.EC2.EditImage(ref, func(img *ec2sim.Image) {
		for len(img.Tags) < total {
			img.Tags[fmt.Sprint("filler-", len(img.Tags))] = ""
		}
	})
}

// Told takes the notifications so far, and gives the Gist of their findings.
func (w World) Told() (told []string) {
	for _, m := range w.TakeMessages() {
		told = append(told, Gist(m.Findings)...)
	}
	return told
}

// Gist gives "state Reason" for each finding.
func Gist(findings []finding.Finding) (gist []string) {
	for _, f := range findings {
		gist = append(gist, fmt.Sprint(f.State, " ", f.Reason))
	}
	return gist
}

// Must stops the test on an error.
func Must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Equal compares two values. Empty and nil count as the same.
func Equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

// Read returns a file's content.
func Read(t *testing.T, path ...string) []byte {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(path...))
	Must(t, err)
	return data
}

// Fixture reads testdata/v1/name. Such a file is never edited: it is what
// version 1 wrote, or what its users send.
func Fixture(t *testing.T, name string) []byte {
	t.Helper()
	return Read(t, "testdata", "v1", name)
}

// madeUpID matches the ids that the simulator chooses.
var madeUpID = regexp.MustCompile(`ami-[0-9a-f]{17}`)

// Keeps checks that a value's JSON has every key of a fixture, with the same
// value. Later versions may add keys and reword sentences.
func Keeps(t *testing.T, fixture string, value any) {
	t.Helper()
	data, err := json.Marshal(value)
	Must(t, err)
	var got, want any
	Must(t, json.Unmarshal(madeUpID.ReplaceAll(data, []byte("ID")), &got))
	Must(t, json.Unmarshal(madeUpID.ReplaceAll(Fixture(t, fixture), []byte("ID")), &want))
	mayDiffer := cmp.FilterPath(func(p cmp.Path) bool {
		step, isKey := p.Last().(cmp.MapIndex)
		if !isKey {
			return false
		}
		before, now := step.Values()
		return !before.IsValid() || now.IsValid() && slices.Contains([]string{"message", "next", "error"}, step.Key().String())
	}, cmp.Ignore())
	if diff := cmp.Diff(want, got, mayDiffer); diff != "" {
		t.Errorf("%s (-want +got):\n%s\nall of it: %s", fixture, diff, data)
	}
}

// Says reports an error unless a finding has this gist, and the text in its message or next step.
func Says(t *testing.T, findings []finding.Finding, gist, text string) {
	t.Helper()
	for i, have := range Gist(findings) {
		if have == gist && strings.Contains(findings[i].Message+"\n"+findings[i].Next, text) {
			return
		}
	}
	t.Errorf("nothing says %s with %q: %+v", gist, text, findings)
}

// Neighbour deploys another stack in the same account, with a ledger of its own.
func (w World) Neighbour(format string, args ...any) World {
	w.T.Helper()
	other := New(w.T, format, args...)
	other.Clock, other.EC2, other.Cloud, other.Events = w.Clock, w.EC2, w.Cloud, w.Events
	other.Notifier.Clock = w.Clock
	return other
}

// Prune runs the daily prune now.
func (w World) Prune() []finding.Finding {
	return w.Fleet().Prune(w.T.Context(), w.Jobs(), prune.Request{Regions: w.Config.Regions()})
}
