package config

import (
	"fmt"
	"slices"
	"strconv"
)

// RetentionDays is one of the periods for which CloudWatch Logs keeps a log.
type RetentionDays int

var retentions = []int{1, 3, 5, 7, 14, 30, 60, 90, 120, 150, 180, 365, 400, 545, 731, 1096, 1827, 2192, 2557, 2922, 3288, 3653}

// UnmarshalText refuses any other period, which would fail only at deployment.
func (d *RetentionDays) UnmarshalText(text []byte) error {
	days, err := strconv.Atoi(string(text))
	if err != nil || !slices.Contains(retentions, days) {
		return fmt.Errorf("CloudWatch Logs has no such period; use one of these numbers of days: %v", retentions)
	}
	*d = RetentionDays(days)
	return nil
}
