package nodegroup

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"path"
	"time"

	"github.com/amiferry/amiferry/shared/client/ledger"
	"github.com/amiferry/amiferry/shared/cluster/converge"
	"github.com/amiferry/amiferry/shared/cluster/eksami"
	"github.com/amiferry/amiferry/shared/cluster/rollout"
)

// record is the ledger's record of a cluster's groups. Their marks are in it too, since Terraform strips the tags that it does not know.
type record struct {
	// Serial counts its writes, so that none is made on a plan that another has outdated.
	Serial int `json:"serial"`
	// Groups goes by ARN, so that a new group of the same name inherits nothing.
	Groups map[string]*entry `json:"groups,omitempty"`
	Joined []rollout.Release `json:"joined,omitempty"`
	Failed []failure         `json:"failed,omitempty"`
	// Abandoned lists the aliases that a person has taken the whole cluster back from.
	Abandoned []string `json:"abandoned,omitempty"`
	// Halt says why no group is updated until a person has looked.
	Halt string `json:"halt,omitempty"`
}

// failure is a release whose nodes did not join the group in Failure.Pool.
type failure struct {
	Of      rollout.Release `json:"of"`
	Failure rollout.Failure `json:"failure"`
}

// entry is the record of one group.
type entry struct {
	Marks marks `json:"marks"`
	// Seen sums up the group, and Listed the ids of its updates, as they were when those were last read.
	Seen   string `json:"seen"`
	Listed string `json:"listed,omitempty"`
	// Kubernetes and Release are what it had when it was last at rest. Empty says that it came to that release with no nodes.
	Kubernetes string `json:"kubernetes,omitempty"`
	Release    string `json:"release,omitempty"`
	Empty      bool   `json:"empty,omitempty"`
	// Reached is the release of an update that has succeeded since, if no look has found the group at rest on it yet.
	Reached string `json:"reached,omitempty"`

	Last   update  `json:"last,omitzero"`
	Intent *intent `json:"intent,omitempty"`
	// Before holds the marks that amiferry's running update replaced.
	Before *marks `json:"before,omitempty"`
	// Tries counts amiferry's updates to Last.Release that have failed through no fault of the image.
	Tries int `json:"tries,omitempty"`
	// LacksRights says that EKS refused an update for want of rights on the launch template.
	LacksRights bool `json:"lacksRights,omitempty"`
	// Losing is since when EKS has said that another update is running, though none was seen.
	Losing time.Time `json:"losing,omitzero"`
}

// update is the latest that replaces a group's nodes.
type update struct {
	ID      string    `json:"id"`
	Release string    `json:"release,omitempty"`
	Started time.Time `json:"started"`
	// Ended is when amiferry saw it end.
	Ended time.Time `json:"ended,omitzero"`
	Own   bool      `json:"own,omitempty"`
	// Empty says that the group had no nodes when amiferry first saw it.
	Empty bool `json:"empty,omitempty"`
	// Failure has EKS's words, until a person clears it.
	Failure string `json:"failure,omitempty"`
}

func (u update) running() bool { return u.ID != "" && u.Ended.IsZero() }

// intent is an update that amiferry may have started, and that no read has shown yet.
type intent struct {
	Release string    `json:"release"`
	At      time.Time `json:"at"`
	// ID is set once EKS has answered.
	ID    string `json:"id,omitempty"`
	Marks marks  `json:"marks"`
}

var codec = rollout.Codec{Keep: eksami.MaxListed, Own: func(m *rollout.Marks) map[string]*string {
	return map[string]*string{"amiferry/reverted": &m.Reverted}
}}

// marks are stored as an object's annotations would be.
type marks struct{ rollout.Marks }

// MarshalJSON implements json.Marshaler.
func (m marks) MarshalJSON() ([]byte, error) { return json.Marshal(codec.Stored(m.Marks)) }

// UnmarshalJSON implements json.Unmarshaler.
func (m *marks) UnmarshalJSON(data []byte) error {
	var texts map[string]string
	err := json.Unmarshal(data, &texts)
	m.Marks = codec.Decode("", texts)
	return err
}

func (r *Run) records() (table ledger.Table[record], name string) {
	return ledger.Table[record]{Store: r.Ledger, Kind: "nodegroups", Lasting: true}, path.Join(r.req.Settings.Region, r.req.Settings.EKSCluster)
}

func (r *Run) load(ctx context.Context) {
	table, name := r.records()
	r.s.record, r.s.ledgerErr = table.Read(ctx, name)
	r.stored = r.s.encoded()
}

func (rec record) encoded() []byte {
	data, _ := json.Marshal(rec) // plain data
	return data
}

// save stores the record if it has changed, and no other run has stored one since it was read.
func (r *Run) save(ctx context.Context) error {
	if bytes.Equal(r.s.encoded(), r.stored) && r.s.ledgerErr == nil {
		return nil
	}
	table, name := r.records()
	switch err := converge.Replace(ctx, table, name, r.s.record, func(rec *record) *int { return &rec.Serial }); {
	case errors.Is(err, ledger.ErrNotStored):
		return cmp.Or(r.s.ledgerErr, err)
	case err != nil:
		return err
	}
	r.s.Serial++
	r.stored = r.s.encoded()
	return nil
}
