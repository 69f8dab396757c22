package upgrade

import (
	"bytes"
	"encoding/json"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/amiferry/amiferry/shared/client/kube"
	"github.com/amiferry/amiferry/shared/client/ledger"
	"github.com/amiferry/amiferry/shared/cluster/okd"
	"github.com/amiferry/amiferry/shared/image"
	"github.com/amiferry/amiferry/shared/sim/ec2sim"
)

// First is the commit of the first release.
const First = "f4ce16e"

// Releases are the commits that people may be running.
var Releases = []string{First, "a54f889", "21f1c0e"}

// Parameter is where the mirror os publishes.
const Parameter = "/images/os/x86_64"

// Defaults are the settings that decide the rights of the cluster prod.
const Defaults = "kind: okd"

// ConfigWith is a config whose one cluster, prod, has some settings.
func ConfigWith(settings string) string {
	return "clusters: [{name: prod, region: eu-west-1, kubeconfigSecret: amiferry/prod, " + settings + "}]"
}

// Written lists the resources of an OKD cluster that amiferry writes to.
var Written = []kube.Resource{okd.MachineSets, okd.Machines, okd.MachineConfigurations}

// Remains is what a release's own programs left in an account and in the cluster
// prod, at the moment of an upgrade. make upgrade records it.
type Remains struct {
	At     time.Time       `json:"at"`
	Config string          `json:"config"`
	Stream json.RawMessage `json:"stream"`
	// RBAC is what the release's connect prints, by the settings of ConfigWith.
	RBAC   map[string]string `json:"rbac"`
	Images []Image           `json:"images"`
	// Published is the value of Parameter.
	Published string        `json:"published"`
	Ledger    []ledger.Item `json:"ledger"`
	// Objects holds the Written resources, by plural.
	Objects map[string][]json.RawMessage `json:"objects"`
}

// Image is an AMI and its one snapshot. It is a type of its own so that the
// simulator's may change while the fixtures stay.
type Image struct {
	Region          string      `json:"region"`
	ID              string      `json:"id"`
	Name            string      `json:"name"`
	Owner           string      `json:"owner"`
	State           image.State `json:"state"`
	Created         time.Time   `json:"created"`
	Arch            image.Arch  `json:"arch"`
	ENA             bool        `json:"ena,omitempty"`
	BootMode        string      `json:"bootMode,omitempty"`
	RootGiB         int         `json:"rootGiB,omitempty"`
	Public          bool        `json:"public,omitempty"`
	PrivateSnapshot bool        `json:"privateSnapshot,omitempty"`
	CopiedFrom      string      `json:"copiedFrom,omitempty"`
	Encrypted       bool        `json:"encrypted,omitempty"`
	KMSKey          string      `json:"kmsKey,omitempty"`
	Marks
	Snapshot Marks `json:"snapshot,omitzero"`
}

// Marks are what amiferry writes to an image or a snapshot.
type Marks struct {
	Tags       map[string]string `json:"tags,omitempty"`
	SharedWith []string          `json:"sharedWith,omitempty"`
}

// ImagesIn reads the images of some regions.
func ImagesIn(ec2 *ec2sim.Sim, regions ...string) (list []Image) {
	for _, region := range regions {
		snapshots := ec2.Snapshots(region)
		for _, img := range ec2.Images(region) {
			saved := Image{
				Region: region, ID: img.ID, Name: img.Name, Owner: img.Owner, State: img.State, Created: img.Created.UTC(), Arch: img.Arch, ENA: img.ENA,
				BootMode: img.BootMode, RootGiB: img.RootGiB, Public: img.Public, PrivateSnapshot: img.PrivateSnapshot, CopiedFrom: img.CopiedFrom,
				Encrypted: img.Encrypted, KMSKey: img.KMSKey, Marks: Marks{img.Tags, img.SharedWith},
			}
			if i := slices.IndexFunc(snapshots, func(s ec2sim.Snapshot) bool { return s.ID == img.Snapshots[0] }); i >= 0 {
				saved.Snapshot = Marks{snapshots[i].Tags, snapshots[i].SharedWith}
			}
			list = append(list, saved)
		}
	}
	return list
}

// AddTo registers the image. One that is pending stays so until it is enabled.
func (i Image) AddTo(ec2 *ec2sim.Sim) {
	added := ec2.AddImage(ec2sim.Image{Public: i.Public, PrivateSnapshot: i.PrivateSnapshot, SharedWith: i.SharedWith, Encrypted: i.Encrypted, KMSKey: i.KMSKey, Image: image.Image{
		Ref: image.Ref{Region: i.Region, ID: i.ID}, Name: i.Name, Owner: i.Owner, State: i.State, Created: i.Created, Tags: i.Tags, CopiedFrom: i.CopiedFrom,
		Boot: image.Boot{Arch: i.Arch, ENA: i.ENA, BootMode: i.BootMode, RootGiB: i.RootGiB},
	}})
	ec2.EditSnapshot(added.Snapshots[0], func(s *ec2sim.Snapshot) { s.Tags, s.SharedWith = i.Snapshot.Tags, i.Snapshot.SharedWith })
}

// FixtureOf names the fixtures that a release's own programs made.
func FixtureOf(release string) string { return "left-by-" + release + ".json" }

// LeftBy reads a release's Remains.
func LeftBy(t *testing.T, release string) (r Remains) {
	t.Helper()
	loadWhole(t, FixtureOf(release), &r)
	return r
}

func loadWhole[T Remains | Midway](t *testing.T, fixture string, into *T) {
	t.Helper()
	decoder := json.NewDecoder(bytes.NewReader(Names{}.Read(t, fixture)))
	decoder.DisallowUnknownFields()
	must(t, decoder.Decode(into))
}

// Record writes a new fixture, and leaves one that exists as it is.
func Record(t *testing.T, path string, value any) {
	t.Helper()
	if _, err := os.Stat(path); err == nil {
		return
	}
	data, err := json.MarshalIndent(value, "", "\t")
	must(t, err)
	must(t, os.WriteFile(path, append(data, '\n'), 0o644))
	t.Log("recorded", path)
}
