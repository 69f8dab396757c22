package triage

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/amiferry/amiferry/shared/client/event"
	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/config/kind"
	"github.com/amiferry/amiferry/shared/image"
)

// route gives the wake-ups that an event from an account calls for.
func route(cfg config.Config, account string, e event.Event) (messages []Message) {
	// An event without an id, such as one sent by hand, is told apart by its time.
	byID := cmp.Or(e.ID, e.Time.Format(time.RFC3339Nano))
	switch detail := e.Detail.(type) {
	case event.LaunchFailed:
		return routeLaunch(cfg, account, e, detail)
	case event.PruneDue:
		for _, id := range cfg.HubAndMembers() {
			if cfg.In(id).Prunes() {
				messages = append(messages, message(event.Wakeup{Prune: true, Account: id, Cause: event.CauseSchedule}, path.Join("prune", id), byID))
			}
		}
	case event.Schedule:
		return toAll(cfg, event.CauseSchedule, byID)
	case event.ControlsChanged:
		return toAll(cfg, event.CauseControl, byID)
	case event.AlarmState:
		for _, c := range cfg.In(account).Clusters {
			if c.Region == e.Region && slices.Contains(c.Alarms, detail.Name) {
				messages = append(messages, toCluster(cfg, c, event.Wakeup{Cause: event.CauseAlarm}, byID))
			}
		}
	case event.ImageState:
		own := cfg.In(account)
		mirrored := slices.ContainsFunc(own.Mirrors, func(m config.Mirror) bool { return slices.Contains(m.Regions, e.Region) })
		for _, c := range own.Clusters {
			// By id and not by time, so that no storm swallows the news that a copy is ready.
			if traits := kind.Of(c.Kind); c.Region == e.Region && (traits.Copies || mirrored && (traits.Pins || len(c.Publish) > 0)) {
				messages = append(messages, toCluster(cfg, c, event.Wakeup{Cause: event.CauseImage}, byID))
			}
		}
	}
	return messages
}

func toAll(cfg config.Config, cause event.Cause, same string) (messages []Message) {
	if len(cfg.Clusters) == 0 { // there are still controls to send messages about, and the last cluster may have left a canary behind
		messages = append(messages, message(event.Wakeup{Cause: cause}, "canaries", same))
	}
	for _, c := range cfg.Clusters {
		messages = append(messages, toCluster(cfg, c, event.Wakeup{Cause: cause}, same))
	}
	return messages
}

// toCluster sends all of a cluster's messages through one queue, as order holds only within one.
func toCluster(cfg config.Config, c config.Cluster, w event.Wakeup, same string) Message {
	w.Cluster = c.Name
	m := message(w, "cluster/"+c.Name, same)
	m.Network = cfg.NetworkOf(c)
	return m
}

func message(w event.Wakeup, group, same string) Message {
	sum := sha256.Sum256(fmt.Appendf(nil, "%s %s %s", group, w.Cause, same))
	return Message{Wakeup: w, Group: group, Deduplication: hex.EncodeToString(sum[:])}
}

// stormWindow is how long like failures count as one.
const stormWindow = 30 * time.Second

// routeLaunch wakes the clusters that may have made the call, and asks for
// a diagnosis of a launch that none of them can have made.
func routeLaunch(cfg config.Config, account string, e event.Event, failed event.LaunchFailed) (messages []Message) {
	window := e.Time.Truncate(stormWindow).UTC().String()
	var owner config.Cluster
	for _, c := range cfg.In(account).Clusters {
		switch {
		case c.Region != e.Region:
		case slices.Contains(kind.Of(c.Kind).Calls, failed.Call):
			messages = append(messages, toCluster(cfg, c, event.Wakeup{Cause: event.CauseLaunch}, window))
		case kind.Of(c.Kind).Groups && strings.HasSuffix(failed.Group, "."+c.Name) && len(c.Name) > len(owner.Name):
			owner = c
		}
	}

	diagnosis := event.Wakeup{Account: account, Cause: event.CauseLaunch, Launch: &failed, Region: e.Region}
	// The Machine API uses no launch template.
	templated := slices.ContainsFunc(failed.Attempts, func(a event.Attempt) bool { return a.Template != event.Template{} })
	fault := failed.Fault()
	same := fmt.Sprintf("%s %s %s", window, fault, subjectOf(failed))
	switch _, err := image.ParseRegion(e.Region); {
	case err != nil, failed.Group == "" && len(failed.Attempts) == 0, len(messages) > 0 && !templated:
		return messages
	case owner.Name == "" && failed.Group != "" && fault == event.FaultOther:
		return messages // nobody has asked for this group to be watched
	case owner.Name == "":
		return append(messages, message(diagnosis, path.Join("launch", account, e.Region), same))
	case fault == event.FaultMisfit:
		same = window // one look at the cluster shows this for all of its groups
	}
	// The name is only a hint, but it keeps the diagnosis from racing the cluster's sweep.
	return append(messages, toCluster(cfg, owner, diagnosis, same))
}

// subjectOf leaves out instance types, which an autoscaler varies from call to call.
func subjectOf(failed event.LaunchFailed) string {
	names := []string{failed.Group}
	for _, a := range failed.Attempts {
		names = append(names, cmp.Or(a.Image, a.Template.ID, a.Template.Name))
	}
	slices.Sort(names)
	return strings.Join(slices.Compact(names), " ")
}
