package wait

import "time"

const (
	// watched is how long a copy is looked at on every interval. One that EC2
	// makes incrementally can end at once, whatever its progress said.
	watched = time.Minute
	// steady is the pause when nothing tells when the copy will end, as in the AWS CLI.
	steady  = 15 * time.Second
	longest = 75 * time.Second
	// nearly is the progress from which only the image is worth asking about.
	nearly = 0.97
)

// pace spends few calls on the middle of a long copy, and more on its end, which
// it foresees from the snapshot's progress.
type pace struct {
	started time.Time
	// fraction is the last progress, or negative.
	fraction float64
	pause    time.Duration
}

func newPace(now time.Time) *pace { return &pace{started: now, fraction: -1, pause: interval} }

// forget starts over with another copy, or another attempt.
func (p *pace) forget() { p.fraction, p.pause = -1, interval }

// look sets the pause that follows. It reports whether the snapshot is advancing,
// in which case the image has neither failed nor become available.
func (p *pace) look(now time.Time, progress func() float64) (advancing bool) {
	elapsed, before := now.Sub(p.started), p.fraction
	if elapsed < watched {
		return false
	}
	if before < nearly {
		p.fraction = progress()
	}
	if p.fraction <= max(before, 0) {
		p.pause = min(p.pause*5/4, steady)
		return false
	}
	// Half of what remains at the rate so far, so that the copy may double its speed.
	remaining := float64(elapsed) * (1 - p.fraction) / p.fraction
	p.pause = min(max(time.Duration(remaining/2), interval), longest)
	return p.fraction < 1
}
