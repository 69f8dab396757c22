package parameter

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/amiferry/amiferry/shared/client/ledger"
	"github.com/amiferry/amiferry/shared/cluster/converge"
	"github.com/amiferry/amiferry/shared/cluster/rollout"
)

// maxEarlier is how many of a parameter's earlier values are remembered, to go back to.
const maxEarlier = 5

// record is the ledger's record of one parameter. Its marks are here, since SSM cannot write a value and a tag in one call.
type record struct {
	// Serial counts its writes, so that none is made on a plan that another run has outdated.
	Serial int    `json:"serial"`
	Marks  stored `json:"marks,omitempty"`
	// Value is what the parameter held at the last look, and Modified since when.
	Value    string    `json:"value,omitempty"`
	Modified time.Time `json:"modified,omitzero"`
	// Earlier lists its past values, from the oldest.
	Earlier []string `json:"held,omitempty"`
	Intent  *intent  `json:"intent,omitempty"`
	// Reverts counts how often something has overwritten Reverted, a value of amiferry's.
	Reverted string `json:"reverted,omitempty"`
	Reverts  int    `json:"reverts,omitempty"`
	// Stray says that Value is what overwrote it, and so no way back.
	Stray bool `json:"stray,omitempty"`
	// Unselected says that no class selected it when the cluster was last read.
	Unselected bool `json:"unselected,omitempty"`
	// MayReplace says that a person adopted it when told that a write replaces a kops cluster's nodes.
	MayReplace bool `json:"mayReplace,omitempty"`
}

// intent is a write that amiferry may have made, and that no read has shown yet.
type intent struct {
	Value string `json:"value"`
	Marks stored `json:"marks"`
}

// stored is rollout.Marks, under the keys that they would have as annotations.
type stored map[string]string

var codec = rollout.Codec{Keep: 20, Own: func(m *rollout.Marks) map[string]*string {
	return map[string]*string{
		"amiferry/source": &m.Source, "amiferry/advanced": &m.Advanced, "amiferry/pinned": &m.Pinned,
		"amiferry/undone": &m.RolledBack, "amiferry/reverted": &m.Reverted,
	}
}}

func (r record) marks() rollout.Marks { return codec.Decode("", r.Marks) }

func (r record) equal(other record) bool {
	return maps.Equal(r.Marks, other.Marks) && r.Value == other.Value && r.Modified.Equal(other.Modified) && slices.Equal(r.Earlier, other.Earlier) &&
		r.Intent == other.Intent && r.Reverted == other.Reverted && r.Reverts == other.Reverts && r.Stray == other.Stray &&
		r.Unselected == other.Unselected && r.MayReplace == other.MayReplace
}

// withValue notes that the parameter has another value now.
func (r record) withValue(value string) record {
	earlier := slices.DeleteFunc(append(slices.Clone(r.Earlier), r.Value), func(id string) bool { return id == "" || id == value || r.Stray && id == r.Value })
	r.Earlier, r.Value, r.Intent, r.Stray = earlier[max(0, len(earlier)-maxEarlier):], value, nil, false
	return r
}

func (p Publisher) records() ledger.Table[record] {
	return ledger.Table[record]{Store: p.Mirrors.Ledger, Kind: "parameters", Lasting: true}
}

// save stores a record, unless another run has changed it since it was read.
func (p Publisher) save(ctx context.Context, object string, rec record) error {
	return converge.Replace(ctx, p.records(), object, rec, func(rec *record) *int { return &rec.Serial })
}
