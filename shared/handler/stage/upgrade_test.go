package stage_test

import (
	"encoding/json"
	"testing"
	"time"

	"github.com/amiferry/amiferry/shared/client/ledger"
	ft "github.com/amiferry/amiferry/shared/sim/rigtest"
	"github.com/amiferry/amiferry/shared/sim/upgrade"
	"github.com/amiferry/amiferry/shared/sim/vhdsim"
)

func TestVersion1StagedItems(t *testing.T) {
	var none upgrade.Names
	check := func(w *world, fixture string) {
		items, err := w.handler.Ledger.List(t.Context(), "staged")
		ft.Must(t, err)
		bodies := map[string]json.RawMessage{}
		for _, item := range items {
			bodies[item.Name] = item.Body
		}
		none.Check(t, fixture, bodies)
	}
	upgraded := func(fixture string) *world {
		w := newWorld(t)
		var bodies map[string]json.RawMessage
		none.Load(t, fixture, &bodies)
		for name, body := range bodies {
			ft.Must(t, w.handler.Ledger.Put(t.Context(), ledger.Item{Kind: "staged", Name: name, Body: body, Version: 1}))
		}
		return w
	}

	w := newWorld(t)
	w.beforePublish = func() { check(w, "announcing.json") }
	w.invoke(t.Context())
	check(w, "done.json")
	w = newWorld(t)
	w.publish(release, vhdsim.Fixed(1, 2))
	w.invoke(t.Context())
	check(w, "resting.json")

	upgraded("done.json").expect(false)

	w = upgraded("resting.json")
	w.expect(false)
	w.clock.Advance(6 * time.Hour)
	w.expect(true)

	w = upgraded("announcing.json")
	w.invoke(t.Context())
	w.expect(true)
	w.clock.Advance(2 * time.Minute)
	w.invoke(t.Context())
	w.expect(false, "Staged")
}
