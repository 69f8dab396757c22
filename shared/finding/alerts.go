package finding

// Alerts reports whether the finding opens an incident, at once or if it lasts.
func (f Finding) Alerts() bool {
	return f.State == Warning || f.State == Attention || f.State == Waiting
}
