package chaos

import (
	"bytes"
	"time"

	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/image"
)

// parameterAdapter reports on the kops cluster's own parameter, which no node of the story reads. Its values are releases.
type parameterAdapter struct {
	p *pinned
	// id is the last that SSM took. It shows that only a moment later.
	id *string
}

func (a parameterAdapter) watch(put *call) (check func()) {
	if put.action != "PutParameter" || !bytes.Contains(put.body, []byte(ownPath)) {
		return nil
	}
	id, judge := field(put.body, `"Value":"`, `"`), a.p.watchWrite(put, a.p.site(kopsName).objects[0], true)
	return func() {
		if flaw := a.p.flawOf(put.by, put.place, id, image.X86, nil); flaw != "" {
			a.p.violate(fitImage, "%s publishes %s, which %s", put.by, id, flaw)
		}
		a.p.checkCopy(put.by, put.at(), id)
		*a.id = id
		judge()
	}
}

func (a parameterAdapter) names(*object) string { return a.p.aliasOf(*a.id) }

func (a parameterAdapter) wanted(*object) release { return a.p.head().release() }

// about takes an empty parameter for one on a release before all others.
func (a parameterAdapter) about(value string) boot {
	e := a.p.edition(value)
	if e == nil {
		return boot{release: release{serial: -1}, value: value}
	}
	return boot{release: e.release(), value: e.alias, since: e.whole, launches: true}
}

func (parameterAdapter) history(r release) history { return history{values: []string{r.String()}} }

func (parameterAdapter) denial(l config.Lifecycle, r release) denial {
	return karpenterAdapter{}.denial(l, r)
}

// flaw is left to watch, which has the id.
func (parameterAdapter) flaw(*invocation, *object, string) string { return "" }

func (parameterAdapter) nodeKnown(*invocation, *object, string) bool { return false }

func (parameterAdapter) lives(canary) bool { return false }

func (parameterAdapter) failuresIn(*invocation) []string { return nil }

func (parameterAdapter) busy(time.Time) bool { return false }

func (a parameterAdapter) checkSettled(*object) (follows bool) { return a.p.hasImages(a.p.head()) }
