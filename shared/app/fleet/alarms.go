package fleet

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/amiferry/amiferry/shared/client/clock"
	"github.com/amiferry/amiferry/shared/client/cloud"
	"github.com/amiferry/amiferry/shared/cluster/rollout"
	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/finding"
)

// alarmTimeout keeps an account that hangs from holding up a repair, or a later cluster's run.
const alarmTimeout = 5 * time.Second

func (f Fleet) readAlarms(ctx context.Context, c config.Cluster, bakes rollout.Bakes) rollout.Alarms {
	if len(c.Alarms) == 0 {
		return rollout.Alarms{}
	}
	return ReadAlarms(ctx, f.Jobs(c).Account.Client, c, bakes)
}

// ReadAlarms reads a cluster's alarms. Where one has changed during a bake, its history shows whether it went through ALARM.
func ReadAlarms(ctx context.Context, client *cloud.Client, c config.Cluster, bakes rollout.Bakes) (state rollout.Alarms) {
	ctx, cancel := context.WithTimeout(ctx, alarmTimeout)
	defer cancel()
	alarms, err := client.Alarms(ctx, c.Region, c.Alarms)
	if err != nil {
		return rollout.Alarms{Err: err}
	}
	state.Missing = slices.Clone(c.Alarms)
	since, baking := bakes.Unchecked()
	for _, a := range alarms {
		state.Missing = slices.DeleteFunc(state.Missing, func(name string) bool { return name == a.Name })
		state.Changed = clock.Later(state.Changed, a.Changed)
		if a.Firing {
			state.Firing = append(state.Firing, a.Name)
		} else if baking && a.Changed.After(since) {
			calm, err := client.LeftAlarm(ctx, c.Region, a.Name, since)
			state.Calm, state.Err = clock.Later(state.Calm, calm), cmp.Or(state.Err, err)
		}
	}
	return state
}

// AlarmFaults reports the alarms that are missing or cannot be read.
func AlarmFaults(c config.Cluster, state rollout.Alarms) (findings []finding.Finding) {
	for _, name := range state.Missing {
		findings = append(findings, finding.Finding{
			Object: "alarm/" + name, State: finding.Attention, Reason: finding.AlarmMissing, Next: "Correct its name in amiferry.yaml, or create it.",
			Message: "There is no such alarm in " + c.Region + " of the cluster's account, so nothing advances here, and the cluster vouches for nothing.",
		})
	}
	if state.Err != nil {
		findings = append(findings, finding.FromError("alarms", state.Err))
	}
	return findings
}

// withLiveAlarms brings a saved report up to date. A bake may end in the minutes after an alarm has fired.
func (f Fleet) withLiveAlarms(ctx context.Context, c config.Cluster, r rolloutRecord) rollout.Report {
	if len(c.Alarms) == 0 || r.Unknown != "" {
		return r.Report
	}
	state := f.readAlarms(ctx, c, rollout.Bakes{})
	if r.Alarm = state.Why(); r.Alarm == "" && state.Changed.After(r.At) {
		r.Alarm = "no sweep has seen what its alarms last did"
	}
	return r.Report
}
