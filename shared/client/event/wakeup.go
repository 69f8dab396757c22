package event

// Wakeup is a message on the queue from triage to reconcile.
type Wakeup struct {
	// Cluster names the cluster to look at, unless Prune or Launch is set.
	Cluster string `json:"cluster,omitempty"`
	Prune   bool   `json:"prune,omitempty"`
	Cause   Cause  `json:"cause"`
	// Launch is a failed launch in Region to look into.
	Launch *LaunchFailed `json:"launch,omitempty"`
	Region string        `json:"region,omitempty"`
}

// Cause says what a Wakeup came from.
type Cause string

// The causes.
const (
	CauseSchedule Cause = "schedule"
	CauseImage    Cause = "image"
	CauseLaunch   Cause = "launch"
)
