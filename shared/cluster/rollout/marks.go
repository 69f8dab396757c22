package rollout

import (
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/amiferry/amiferry/shared/finding"
)

// Marks are what amiferry keeps on an object. A Codec stores those that a platform uses.
type Marks struct {
	// Adopted is when a person handed the object to amiferry.
	Adopted string
	// Applied is the value that amiferry wrote, Source its upstream image, and Previous what it replaced.
	Applied, Source, Previous string
	Changed                   Stamp
	// Advanced is Applied, if the object worked before that write.
	Advanced string
	// Pinned is the source that a rollback keeps it off. RolledBack is the last source that amiferry took back unasked.
	Pinned, RolledBack string
	// Reverted is a value of amiferry's that something else took back.
	Reverted string
	// Left lists the releases that a person rolled it back from, and Resumed those that an adoption has let it have after all.
	// A release that is in both keeps only this object back, since a retry came after its rollback.
	Left, Resumed []string

	// Joined, Failed and Retried hold verdicts, which count for the whole cluster.
	Joined  []string
	Failed  map[string]Failure
	Retried map[string]time.Time

	// Canary holds the attempts at canaries, in the platform's own form.
	Canary string
	// NewlyOptedOut is set from when the object is taken out of a controller's reach until its next write.
	NewlyOptedOut string
}

// Verdicts gives the failures and retries that the marks hold.
func (m Marks) Verdicts() map[string]Verdict {
	if len(m.Failed)+len(m.Retried) == 0 {
		return nil
	}
	verdicts := map[string]Verdict{}
	for key, at := range m.Retried {
		verdicts[key] = Verdict{Since: at}
	}
	for key, failure := range m.Failed {
		verdicts[key] = verdicts[key].Merge(Verdict{Failure: failure})
	}
	return verdicts
}

// With returns the marks with a verdict's failure in them, or without any if it has none.
func (m Marks) With(key string, v Verdict) Marks {
	failed := map[string]Failure{}
	maps.Copy(failed, m.Failed)
	if delete(failed, key); v.Failed() {
		failed[key] = v.Failure
	}
	m.Failed = failed
	return m
}

// Retrying returns the marks with a wish to try images again.
func (m Marks) Retrying(keys []string, at time.Time) Marks {
	retried := map[string]time.Time{}
	maps.Copy(retried, m.Retried)
	for _, key := range keys {
		retried[key] = at.UTC()
	}
	m.Retried = retried
	return m
}

// PinnedUnasked reports whether amiferry's own rollback from previous made the pin. Earlier
// releases left RolledBack as it was in a person's rollback, which then came after a retry.
func (m Marks) PinnedUnasked(previous string) bool {
	return m.Pinned != "" && m.Pinned == m.RolledBack && m.Verdicts()[previous].Failed()
}

// appended returns a list with an entry at its end, and nowhere else.
func appended(list []string, entry string) []string { return append(without(list, entry), entry) }

func without(list []string, entry string) []string {
	return slices.DeleteFunc(slices.Clone(list), func(other string) bool { return other == entry })
}

// Stamp holds the time and the reason of amiferry's last change of the image.
type Stamp string

// NewStamp records a change.
func NewStamp(at time.Time, reason finding.Reason) Stamp {
	return Stamp(at.UTC().Format(time.RFC3339Nano) + " " + string(reason))
}

// Write is the change that the stamp records, if it can be read.
func (s Stamp) Write(from, to string) (finding.Write, bool) {
	when, reason, _ := strings.Cut(string(s), " ")
	at, err := time.Parse(time.RFC3339Nano, when)
	return finding.Write{At: at, Reason: finding.Reason(reason), From: from, To: to}, err == nil
}

// voided starts a stamp that records no write.
const voided = "void "

// Void is for an object whose image is no longer that change's. It keeps the time, by which the object's rollbacks are dated.
func (s Stamp) Void() Stamp {
	if s == "" {
		return ""
	}
	return voided + Stamp(strings.TrimPrefix(string(s), voided))
}

// at is the time of the change, void or not. It is zero if there was none.
func (s Stamp) at() time.Time {
	w, _ := Stamp(strings.TrimPrefix(string(s), voided)).Write("", "")
	return w.At
}
