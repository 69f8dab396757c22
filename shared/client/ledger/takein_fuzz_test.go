package ledger

import (
	"encoding/json"
	"reflect"
	"testing"

	"github.com/amiferry/amiferry/shared/sim/mutate"
)

// The files of several access keys may hold the same item. To take it in a second time must change nothing.
func FuzzMerged(f *testing.F) {
	const newer = `{"ami-1":{"joined":true,"seen":["b","c"]},"ami-3":null}`
	for _, seed := range mutate.Corpus(`{"ami-1":{"failed":"no node","seen":["a","b"]},"ami-2":{}}`, `[1,{"a":2}]`, newer) {
		f.Add(seed, newer)
	}
	f.Fuzz(func(t *testing.T, older, newer string) {
		item := func(body string) fileItem { return fileItem{Item: Item{Kind: "trials", Body: []byte(body)}} }
		once := item(older).merged(item(newer))
		var first, second any
		if json.Unmarshal(once.Body, &first) != nil {
			if string(once.Body) != newer {
				t.Fatalf("%q and %q give the damaged %q", older, newer, once.Body)
			}
			return
		}
		twice := item(older).merged(once)
		if err := json.Unmarshal(twice.Body, &second); err != nil || !reflect.DeepEqual(first, second) {
			t.Errorf("%q and %q give %q, and then %q", older, newer, once.Body, twice.Body)
		}
	})
}
