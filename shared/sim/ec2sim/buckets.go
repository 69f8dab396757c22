package ec2sim

import (
	"strings"

	"golang.org/x/time/rate"
)

// Meter turns on EC2's request buckets, as its guide documents them: one for each
// account, region and action. They refill by the real clock.
func (s *Sim) Meter() {
	defer s.lock()()
	s.buckets = map[Call]*rate.Limiter{}
}

// Throttled counts the calls that found their bucket empty.
func (s *Sim) Throttled() int {
	defer s.lock()()
	return s.throttled
}

func (s *Sim) draw(service string, c Call) error {
	if s.buckets == nil || service != "ec2" {
		return nil
	}
	key := Call{Action: c.Action, Region: c.Region, Account: c.Account}
	if s.buckets[key] == nil {
		const burst = 100
		s.buckets[key] = rate.NewLimiter(refill(c.Action), burst)
	}
	if s.buckets[key].Allow() {
		return nil
	}
	s.throttled++
	return ErrThrottled
}

func refill(action string) rate.Limit {
	switch {
	case strings.HasPrefix(action, "Describe"), strings.HasPrefix(action, "Get"):
		return 20
	case strings.HasSuffix(action, "Tags"):
		return 10
	case action == "CopyImage":
		return 1
	}
	return 5
}
