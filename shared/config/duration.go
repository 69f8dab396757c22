package config

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"
)

const (
	day = 24 * time.Hour
	// longest is the most that leadingDays reads back.
	longest = 99999 * day
)

// Duration is a time.Duration that can also be written in days: 30d, 1d12h.
type Duration time.Duration

var leadingDays = regexp.MustCompile(`^(\d{1,5})d`)

// UnmarshalText implements encoding.TextUnmarshaler.
func (d *Duration) UnmarshalText(text []byte) error {
	rest := strings.ToLower(strings.ReplaceAll(string(text), " ", ""))
	// Beside hours or seconds, M can only be minutes.
	if strings.Contains(string(text), "M") && strings.HasSuffix(rest, "m") && !strings.ContainsAny(rest, "hs") {
		return fmt.Errorf("%q could be months or minutes; write months in days, such as 180d, and minutes with a small m", text)
	}
	var days int
	if m := leadingDays.FindStringSubmatch(rest); m != nil {
		days, _ = strconv.Atoi(m[1])
		rest = "0s" + rest[len(m[0]):]
	}
	parsed, err := time.ParseDuration(rest)
	total := time.Duration(days)*day + parsed
	if err != nil || total < 0 || total > longest {
		return fmt.Errorf("%q is not a duration; write it like 45m, 72h or 30d", text)
	}
	*d = Duration(total)
	return nil
}

// MarshalText implements encoding.TextMarshaler.
func (d Duration) MarshalText() ([]byte, error) { return []byte(d.String()), nil }

func (d Duration) String() string {
	for _, unit := range []struct {
		size   time.Duration
		suffix string
	}{{day, "d"}, {time.Hour, "h"}, {time.Minute, "m"}} {
		if time.Duration(d)%unit.size == 0 {
			return fmt.Sprintf("%d%s", int64(time.Duration(d)/unit.size), unit.suffix)
		}
	}
	return time.Duration(d).String()
}
