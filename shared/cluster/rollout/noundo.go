package rollout

// WhyNoUndo is the sentence for a Decision.NoUndo that every platform words alike, or "".
func WhyNoUndo(why Why) string {
	switch why {
	case UndoOff:
		return "rollbackOnFailure is off."
	case UndoneOnce:
		return "amiferry has rolled this release back once, and does not do so again."
	case LedgerUnread:
		return "It goes back once the ledger shows what is denied."
	}
	return ""
}
