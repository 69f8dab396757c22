package finding

// Category: control
const (
	// A freeze holds a move to a new release, its canary, its publishing or pruning. The message says who gave it and why.
	// Cure: None. `amiferry freeze --undo` ends it, and `amiferry expedite` lets one release through.
	Frozen Reason = "Frozen"
	// Someone gave a deny, freeze, expedite or silence.
	// Cure: None. `amiferry status` lists those in force.
	ControlGiven Reason = "ControlGiven"
	// Someone ended a control with `--undo`.
	// Cure: None.
	ControlUndone Reason = "ControlUndone"
	// The time that `--for` gave a control has run out.
	// Cure: None.
	ControlExpired Reason = "ControlExpired"
)
