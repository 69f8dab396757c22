package finding

// Category: rollout
const (
	// A sweep found that an object names another image than before, and amiferry had not written it. It is only in the history, and is not sent.
	// Cure: None. The cluster's audit log or your Git history says who made the change.
	ChangedElsewhere Reason = "ChangedElsewhere"
	// The history lacks some changes: the ledger would not take them, or a part of it cannot be read.
	// Cure: Remove the cause in the message. Changes that were never stored are in the functions' logs.
	HistoryIncomplete Reason = "HistoryIncomplete"
)
