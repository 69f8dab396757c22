package controls_test

import (
	"testing"
	"time"

	"github.com/amiferry/amiferry/shared/client/ledger"
	"github.com/amiferry/amiferry/shared/control"
	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/sim/demo"
	ft "github.com/amiferry/amiferry/shared/sim/rigtest"
)

func TestControlsThatCannotBeReadClearNoAlertOfADeniedRelease(t *testing.T) {
	c := newCompany(t, "", "")
	c.after(2*time.Hour, allBad...)
	c.TakeMessages()
	c.give(control.Deny, demo.BadPin, "", 0)
	toldOfTheClass := func() (reasons []finding.Reason) {
		for range 4 {
			c.Clock.Advance(ft.Interval)
			_, _ = c.Sweep(t.Context()) // which fails while the controls are damaged
		}
		for _, m := range c.TakeMessages() {
			for _, f := range m.Findings {
				if f.Object == "ec2nodeclass/default" && f.State != finding.Changed {
					reasons = append(reasons, f.Reason)
				}
			}
		}
		return reasons
	}
	ft.Equal(t, "messages after the deny", toldOfTheClass(), []finding.Reason{finding.ImageDenied})

	item, err := c.Ledger.Get(t.Context(), "controls", "all")
	ft.Must(t, err)
	ft.Must(t, c.Ledger.Put(t.Context(), ledger.Item{Kind: "controls", Name: "all", Body: []byte(`{"controls": 7}`), Version: item.Version + 1, Lasting: true}))
	ft.Equal(t, "messages while the controls are damaged", toldOfTheClass(), nil)
}
