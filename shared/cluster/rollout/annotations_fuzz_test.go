package rollout

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/amiferry/amiferry/shared/sim/mutate"
)

// Anyone who can edit an object can edit its marks. Whatever is read from them must survive the next write.
func FuzzMarks(f *testing.F) {
	const failed, retried = `{"ami-1":{"at":"2026-07-14T09:00:00Z","reason":"NodeNotJoined","cause":"no node"}}`, `{"ami-1":"2026-07-14T09:00:00+02:00"}`
	for _, seed := range mutate.Corpus("al2023@v20260714 cis@CIS%20Linux", failed, retried) {
		f.Add(seed, seed, seed, "own")
	}
	f.Add("a b", failed, retried, "another")
	f.Fuzz(func(t *testing.T, list, failed, retried, uid string) {
		codec := Codec{Keep: 1 << 20, Own: func(m *Marks) map[string]*string { return map[string]*string{"pinned": &m.Pinned} }}
		read := codec.Decode("own", map[string]string{
			AnnotationUID: uid, AnnotationAdopted: list, "pinned": list, AnnotationLeft: list, AnnotationJoined: list, AnnotationFailed: failed, AnnotationRetried: retried,
		})
		if diff := cmp.Diff(read, codec.Decode("own", codec.Encode("own", read)), cmpopts.EquateEmpty()); diff != "" {
			t.Errorf("a write changes the marks:\n%s", diff)
		}
		if uid != "" && uid != "own" && (read.Adopted != "" || len(read.Joined) > 0 || len(read.Verdicts()) > 0) {
			t.Errorf("a copy of the object inherits %+v", read)
		}
	})
}
