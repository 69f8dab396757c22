package rollout

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"time"
)

// The annotations that mean the same on every platform.
const (
	AnnotationIgnore = "amiferry/ignore"
	// AnnotationUID binds the other marks to one object, so that a copy of its manifest inherits none.
	AnnotationUID      = "amiferry/uid"
	AnnotationAdopted  = "amiferry/adopted"
	AnnotationApplied  = "amiferry/applied"
	AnnotationPrevious = "amiferry/previous"
	AnnotationChanged  = "amiferry/changed"
	AnnotationLeft     = "amiferry/rolled-back"
	AnnotationResumed  = "amiferry/resumed"
	AnnotationJoined   = "amiferry/joined"
	AnnotationFailed   = "amiferry/failed"
	AnnotationRetried  = "amiferry/retried"
)

// Ignored reports whether a person has told amiferry to leave an object alone.
func Ignored(annotations map[string]string) bool {
	return strings.EqualFold(strings.TrimSpace(annotations[AnnotationIgnore]), "true")
}

// Codec keeps Marks in a Kubernetes object's annotations.
type Codec struct {
	// Own gives the marks that only this platform stores, under their keys.
	Own func(*Marks) map[string]*string
	// Keep is how many entries each list or map may have. The oldest go first.
	Keep int
}

func (c Codec) texts(m *Marks) map[string]*string {
	texts := c.Own(m)
	texts[AnnotationAdopted], texts[AnnotationApplied], texts[AnnotationPrevious] = &m.Adopted, &m.Applied, &m.Previous
	texts[AnnotationChanged] = (*string)(&m.Changed)
	return texts
}

// escapedSpace stands for one in an entry of a list. A mirror's version is part of an image's name, which may have spaces and no %.
const escapedSpace = "%20"

func (m *Marks) lists() map[string]*[]string {
	return map[string]*[]string{AnnotationLeft: &m.Left, AnnotationResumed: &m.Resumed, AnnotationJoined: &m.Joined}
}

// Decode reads an object's marks. A damaged one is as good as none.
func (c Codec) Decode(uid string, annotations map[string]string) (m Marks) {
	for key, text := range c.texts(&m) {
		*text = annotations[key]
	}
	for key, list := range m.lists() {
		*list = strings.Fields(annotations[key])
		for i, entry := range *list {
			(*list)[i] = strings.ReplaceAll(entry, escapedSpace, " ")
		}
	}
	m.Failed, m.Retried = FromJSON[map[string]Failure](annotations[AnnotationFailed]), FromJSON[map[string]time.Time](annotations[AnnotationRetried])
	if owner := annotations[AnnotationUID]; owner != "" && owner != uid {
		return m.Inherited()
	}
	return m
}

// Inherited is what counts on a copy of an object's manifest: one that was rolled back should stay back with it.
func (m Marks) Inherited() Marks {
	return Marks{Previous: m.Previous, Pinned: m.Pinned, RolledBack: m.RolledBack, Left: m.Left}
}

// Encode has every key, so that as a patch it removes the marks that are empty.
func (c Codec) Encode(uid string, m Marks) Patch {
	patch := Patch{
		AnnotationFailed:  toJSON(Latest(m.Failed, c.Keep, func(f Failure) time.Time { return f.At })),
		AnnotationRetried: toJSON(Latest(m.Retried, c.Keep, func(at time.Time) time.Time { return at })),
	}
	for key, text := range c.texts(&m) {
		patch[key] = *text
	}
	for key, list := range m.lists() {
		var entries []string
		for _, entry := range (*list)[max(0, len(*list)-c.Keep):] {
			entries = append(entries, strings.ReplaceAll(entry, " ", escapedSpace))
		}
		patch[key] = strings.Join(entries, " ")
	}
	if !slices.ContainsFunc(slices.Collect(maps.Values(patch)), func(value string) bool { return value != "" }) {
		uid = ""
	}
	patch[AnnotationUID] = uid
	return patch
}

// Stored is Encode for a record in the ledger: it has no UID, and only the marks that are set.
func (c Codec) Stored(m Marks) map[string]string {
	texts := c.Encode("", m)
	maps.DeleteFunc(texts, func(_, text string) bool { return text == "" })
	return texts
}

// Equal reports whether two records would be stored the same.
func (c Codec) Equal(a, b Marks) bool { return maps.Equal(c.Encode("", a), c.Encode("", b)) }

// Marked reports whether any mark is among some annotations, whichever object it was written for.
func (c Codec) Marked(annotations map[string]string) bool {
	return slices.ContainsFunc(slices.Collect(maps.Keys(c.Encode("", Marks{}))), func(key string) bool { return annotations[key] != "" })
}

// Patch is part of a JSON merge patch, which removes the keys whose value is empty.
type Patch map[string]string

// MarshalJSON implements json.Marshaler.
func (p Patch) MarshalJSON() ([]byte, error) {
	values := map[string]*string{}
	for key, value := range p {
		if values[key] = nil; value != "" {
			values[key] = &value
		}
	}
	return json.Marshal(values)
}

// FromJSON reads a mark. A damaged one is as good as none.
func FromJSON[T any](mark string) (value T) {
	if mark == "" || json.Unmarshal([]byte(mark), &value) != nil {
		var none T
		return none
	}
	return value
}

func toJSON[T any](entries map[string]T) string {
	if len(entries) == 0 {
		return ""
	}
	data, _ := json.Marshal(entries) // plain data
	return string(data)
}

// Latest returns the newest entries of a map.
func Latest[K ~string, T any](entries map[K]T, keep int, at func(T) time.Time) map[K]T {
	keys := slices.Sorted(maps.Keys(entries))
	slices.SortStableFunc(keys, func(a, b K) int { return at(entries[a]).Compare(at(entries[b])) })
	latest := map[K]T{}
	for _, key := range keys[max(0, len(keys)-keep):] {
		latest[key] = entries[key]
	}
	return latest
}
