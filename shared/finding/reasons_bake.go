package finding

// Category: rollout
const (
	// A release must run for the cluster's `bake` in each cluster of its `after`. The earlier cluster stays on it for that long. The message says until when.
	// Cure: None. `amiferry expedite` lets a release skip it.
	Baking Reason = "Baking"
	// A move to a new release waits, since one of the cluster's `alarms` is in ALARM or cannot be read.
	// Cure: Mend what set it off. If the new release is the fix, run `amiferry apply --skip-gates`.
	AlarmHolds Reason = "AlarmHolds"
	// One of the cluster's `alarms` fired while a release was baking there. Nothing was undone, and the bake starts again when the alarm ends.
	// Cure: If the release is the cause, run the `deny` and `rollback --from` commands shown.
	AlarmDuringBake Reason = "AlarmDuringBake"
	// One of the cluster's `alarms` does not exist in its account and region, so nothing advances there.
	// Cure: Correct the name in amiferry.yaml, or create the alarm.
	AlarmMissing Reason = "AlarmMissing"
)
