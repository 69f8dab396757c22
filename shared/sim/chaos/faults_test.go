package chaos

import (
	"cmp"
	"errors"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/amiferry/amiferry/shared/sim/ec2sim"
	"github.com/amiferry/amiferry/shared/sim/kubesim"
)

// fault is what goes wrong with one call.
type fault string

const (
	none         fault = ""
	refused      fault = "is throttled"
	conflicted   fault = "meets a conflict"
	lost         fault = "loses its response"
	hung         fault = "hangs"
	garbled      fault = "gets a damaged file"
	killedBefore fault = "is killed before the call"
	killedAfter  fault = "is killed after the call"
)

func (f fault) kills() bool { return f == killedBefore || f == killedAfter }

// weather is how often each thing goes wrong. The zero value is a fine day.
type weather struct {
	// Of calls.
	throttle, lose, hang, kill, stall, outage, meddle float64
	// Of events.
	drop, repeat, delay float64
	// Of copies and downloads.
	failLate, garble float64
	// script, if set, decides each call's fault instead.
	script func(*call) fault
	// lag, if set, is what every call to EC2 or a cluster takes.
	lag time.Duration
	// only, if set, is the one run that lags.
	only *invocation
}

// drawWeather leaves out each kind of fault in some seeds: one that is always
// there would hide the others.
func (w *world) drawWeather() weather {
	rate := func(most float64) float64 { return pick(&w.engine, 0, most/4, most) }
	return weather{
		throttle: rate(0.05), lose: rate(0.03), hang: rate(0.01), kill: rate(0.02), stall: rate(0.2), outage: rate(0.01), meddle: rate(0.4),
		drop: rate(0.4), repeat: rate(0.5), delay: rate(0.5), failLate: rate(0.6), garble: rate(0.3),
	}
}

func (w *world) latency(c *call) time.Duration {
	if w.sabotage.inTurn && c.by.hung {
		return attemptTimeout
	}
	if wait := time.Until(c.by.slowUntil); wait > 0 && c.service == kubeService {
		return wait
	}
	if w.chance(w.weather.stall) || c.writes && w.chance(w.weather.stall) {
		return w.between(100*time.Millisecond, 2500*time.Millisecond)
	}
	if w.weather.lag > 0 && cmp.Or(w.weather.only, c.by) == c.by && (c.service == awsService || c.service == kubeService) {
		return w.weather.lag
	}
	return w.between(time.Millisecond, 40*time.Millisecond)
}

// outage outlasts the SDK's retries, which would hide most single faults.
type outage struct {
	fault fault
	until time.Time
}

func (w *world) faultFor(c *call) fault {
	if w.weather.script != nil {
		return w.weather.script(c)
	}
	if w.sick.hangs && c.account == w.sick.account {
		return hung
	}
	if strings.HasSuffix(c.action, controlsKind) && w.steered && (w.chance(w.weather.throttle*3) || w.rarity == controlsDown) {
		return refused
	}
	endpoint := string(c.service) + " " + c.account + " " + c.place
	if w.chance(w.weather.outage) {
		w.outages[endpoint] = outage{pick(&w.engine, refused, refused, lost, hung), time.Now().Add(w.between(time.Second, 2*time.Minute))}
	}
	if o := w.outages[endpoint]; time.Now().Before(o.until) {
		return o.fault
	}
	if c.service == kubeService && c.writes && w.chance(w.weather.meddle) {
		if w.chance(0.25) {
			return conflicted
		}
		w.meddle(c)
	}
	if strings.HasSuffix(c.object, diskSuffix) && w.chance(w.weather.garble) {
		return garbled
	}
	// Writes are few, and it is around them that a fault does harm.
	weight := 1.0
	if c.writes {
		weight = 4
	}
	switch {
	case w.chance(weight * w.weather.kill):
		return pick(&w.engine, killedBefore, killedAfter)
	case w.chance(weight * w.weather.lose):
		return lost
	case w.chance(w.weather.throttle):
		return refused
	case w.chance(w.weather.hang):
		return hung
	}
	return none
}

// deliveries returns the delay of each delivery of an event. Delays reorder events.
func (w *world) deliveries(what string, to function) (delays []time.Duration) {
	if w.chance(w.weather.drop) {
		w.note("dropped", "%s never reaches %s", what, to)
		return nil
	}
	for {
		delay := w.between(time.Millisecond, 200*time.Millisecond)
		if w.chance(w.weather.delay) {
			w.count["delayed"]++
			delay = w.between(time.Second, 7*time.Minute)
		}
		delays = append(delays, delay)
		if len(delays) == 3 || !w.chance(w.weather.repeat) {
			return delays
		}
		w.count["repeated"]++
	}
}

// aroundEC2 and beforeKube have the simulators refuse a call in their own words.
func (w *world) aroundEC2(_ ec2sim.Call, run func() error) error {
	if w.serving.fault == refused {
		return ec2sim.ErrThrottled
	}
	return run()
}

func (w *world) beforeKube(r kubesim.Request) error {
	switch {
	case w.serving == nil: // a person or a controller
	case w.serving.fault == refused:
		return apierrors.NewTooManyRequestsError("the server has too many requests")
	case w.serving.fault == conflicted:
		return apierrors.NewConflict(schema.GroupResource{Resource: r.Plural}, r.Name, errors.New("the object has been modified"))
	}
	return nil
}

func (w *world) wipeLedger() {
	w.note("wiped", "the ledger is wiped")
	w.ledger.Wipe()
	w.wipedAt = time.Now()
}
