package rules

import (
	"encoding/json"
	"slices"

	"github.com/amiferry/amiferry/shared/client/event"
	"github.com/amiferry/amiferry/shared/config"
)

// For lists the rules of AWS that a config needs: all of AWS, and one for its clusters' alarms.
func For(cfg config.Config) []Rule {
	var names []string
	for _, c := range cfg.Clusters {
		names = append(names, c.Alarms...)
	}
	if len(names) == 0 {
		return AWS()
	}
	names = slices.Compact(slices.Sorted(slices.Values(names)))
	pattern := Match("aws.cloudwatch", event.TypeAlarmState)
	// A pattern may have 2,048 characters. With more names it passes every alarm, and triage picks.
	const room = 1800
	if list, _ := json.Marshal(names); len(list) <= room {
		pattern.Detail = Fields{"alarmName": names}
	}
	return append(AWS(), Rule{ID: "AlarmState", Suffix: "alarm", Pattern: pattern})
}
