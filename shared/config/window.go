package config

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"
	_ "time/tzdata" // Lambda's runtime may have no zone files
)

// Window is when working sets may move.
type Window struct {
	Days     []string `json:"days,omitempty" enum:"mon,tue,wed,thu,fri,sat,sun" doc:"The days on which it opens. Default: all."`
	From     string   `json:"from" required:"true" doc:"When it opens, such as \"09:00\"."`
	To       string   `json:"to" required:"true" doc:"When it closes. A time before from is on the next day."`
	TimeZone string   `json:"timeZone,omitempty" doc:"An IANA name, such as Europe/Berlin. Default: UTC."`
}

const minutesInDay = 24 * 60

// Opens returns now if the window is open, and otherwise when it next opens, in
// its own zone. It goes by the wall clock, so daylight saving needs no rule.
// A window that Parse would refuse never opens, and gives the zero time.
func (w Window) Opens(now time.Time) time.Time {
	zone, zoneErr := time.LoadLocation(w.TimeZone)
	from, fromErr := minuteOfDay(w.From)
	to, toErr := minuteOfDay(w.To)
	if cmp.Or(zoneErr, fromErr, toErr) != nil {
		return time.Time{}
	}
	open := func(t time.Time) bool {
		minute, day := t.Hour()*60+t.Minute(), t.Weekday()
		if to < from && minute < to {
			minute, day = minute+minutesInDay, (day+6)%7 // still yesterday's
		}
		onDay := len(w.Days) == 0 || slices.Contains(w.Days, strings.ToLower(day.String()[:3]))
		return onDay && minute >= from && (minute < to || to < from)
	}
	// Two weeks, since a clock change can swallow a short window whole.
	for t := now.In(zone); t.Sub(now) < 15*day; t = t.Truncate(time.Minute).Add(time.Minute) {
		if open(t) {
			return t
		}
	}
	return time.Time{}
}

func minuteOfDay(s string) (int, error) {
	if s == "24:00" {
		return minutesInDay, nil
	}
	t, err := time.Parse("15:04", s)
	if err != nil {
		return 0, fmt.Errorf("%q is not a time of day; write it like \"09:00\" or \"16:30\"", s)
	}
	return t.Hour()*60 + t.Minute(), nil
}
