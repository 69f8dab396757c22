package ledger

import "time"

// DrillKind is the one kind of record that triage may read and write.
const DrillKind = "drill"

// Drill is the path of one event of amiferry doctor --drill. The CLI opens the
// record, and each function adds the time at which the event got to it.
type Drill struct {
	// Account is set for a drill in a member. The record is the hub's all the same.
	Account string `json:"account,omitempty"`
	Region  string `json:"region"`
	// Open is set while the CLI waits. The functions ignore any other drill.
	Open bool `json:"open,omitempty"`

	// Called is CloudTrail's time of the call. No time here is from the CLI's clock, which may be off.
	Called    time.Time `json:"called,omitzero"`
	Triaged   time.Time `json:"triaged,omitzero"`
	Received  time.Time `json:"received,omitzero"`
	Published time.Time `json:"published,omitzero"`
	// Failure is why the last function that had the event could not pass it on.
	Failure string `json:"failure,omitempty"`
}

// Drills is the table of Drills, by id.
func Drills(store Store) Table[Drill] { return Table[Drill]{Store: store, Kind: DrillKind} }
