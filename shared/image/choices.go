package image

// Choices holds what Choose picks for every source and key, for callers that ask about each copy.
type Choices map[choiceKey]Copy

type choiceKey struct {
	source Ref
	key    string
}

// NewChoices goes through the copies once.
func NewChoices(copies []Copy) Choices {
	choices := Choices{}
	for _, c := range copies {
		if best, found := Choose([]Copy{choices.Among(c), c}, c.Source, c.Key); found {
			choices[choiceKey{c.Source, c.Key}] = best
		}
	}
	return choices
}

// Among is the one chosen among c and its duplicates, or the zero Copy if none is live.
func (choices Choices) Among(c Copy) Copy { return choices[choiceKey{c.Source, c.Key}] }
