package incident

import (
	"maps"
	"slices"
	"time"

	"github.com/amiferry/amiferry/shared/finding"
)

// Seen is what an object was last known to name.
type Seen struct {
	Image string `json:"image"`
	// Written is when a run reported that it had written this. A sweep that began earlier may have read what was there before.
	Written time.Time `json:"written,omitzero"`
}

func isParameter(f finding.Finding) bool { return f.Kind() == "parameter" }

// follow keeps track of what each object names, and returns a change for each step that amiferry
// did not make. changes are the report's own. Call it before untold, which marks writes as known.
func (r *Record) follow(report Report, changes []finding.Finding, now time.Time) (others []finding.Finding) {
	seen := map[string]Seen{}
	maps.Copy(seen, r.Seen)
	var place finding.Finding
	if len(report.Findings) > 0 {
		place = report.Findings[0]
	}
	found := func(object, image string) {
		if before := seen[object].Image; before != "" && image != "" && image != before {
			f := finding.Finding{Account: place.Account, Cluster: place.Cluster, Mirror: place.Mirror, Object: object, Reason: finding.ChangedElsewhere, State: finding.Changed, From: before, To: image}
			f.Message = "Something other than amiferry gave " + f.Name() + " " + image + ". The time is when amiferry saw that."
			others = append(others, f)
		}
	}
	written := map[string]bool{}
	wrote := func(object, from, to string) {
		found(object, from)
		seen[object], written[object] = Seen{Image: to, Written: now}, true
	}
	moved := movesOf(changes)
	for _, object := range slices.Sorted(maps.Keys(report.Writes)) {
		for _, w := range report.Writes[object].InOrder() {
			if r.isNews(report, object, w, moved[object], now) {
				wrote(object, w.From, w.To)
			}
		}
	}
	for _, f := range changes {
		if _, followed := seen[f.Object]; f.To != "" && !written[f.Object] && !slices.Contains(r.Unsent, f) && (followed || isParameter(f)) {
			wrote(f.Object, f.From, f.To)
		}
	}
	if !report.Partial && report.Images != nil {
		for _, object := range slices.Sorted(maps.Keys(report.Images)) {
			if image := report.Images[object]; image != seen[object].Image && !written[object] && !report.Began.Before(seen[object].Written) {
				found(object, image)
				seen[object] = Seen{Image: image}
			}
		}
		maps.DeleteFunc(seen, func(object string, _ Seen) bool { _, exists := report.Images[object]; return !exists })
	}
	r.Seen = seen
	return others
}

// missed returns a change for each parameter that holds amiferry's id, and not the last one on record.
// No message has reported those writes. Call it after follow.
func (r *Record) missed(report Report, changes []finding.Finding, now time.Time) (list []finding.Finding) {
	if report.Partial {
		return nil // what it read may predate its own writes
	}
	moved := movesOf(changes)
	for _, f := range report.Findings {
		id, before := report.Applied[f.Object], r.Seen[f.Object].Image
		if id == "" || id == before || moved[f.Object] != "" {
			continue
		}
		r.Seen[f.Object] = Seen{Image: id, Written: now}
		if before != "" {
			list = append(list, finding.Finding{
				Account: f.Account, Cluster: f.Cluster, Mirror: f.Mirror, Object: f.Object, Reason: finding.Published, State: finding.Changed, From: before, To: id,
				Message: f.Name() + " was given " + id + " by the CLI, or by a run that ended before it could report.",
			})
		}
	}
	return list
}

// recallParameters learns what each parameter was last given from the changes that an earlier release kept in the record.
func (r *Record) recallParameters() {
	for _, c := range slices.Backward(r.Pending) {
		if _, known := r.Seen[c.Object]; !known && c.To != "" && isParameter(c.Finding) {
			if r.Seen == nil {
				r.Seen = map[string]Seen{}
			}
			r.Seen[c.Object] = Seen{Image: c.To}
		}
	}
}
