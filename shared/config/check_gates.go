package config

import (
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/amiferry/amiferry/shared/config/kind"
)

func (k *checker) gates(clusters []Cluster) {
	all := Config{Clusters: clusters}
	for i := range clusters {
		c, path := &clusters[i], index("clusters", i)
		switch traits := kind.Of(c.Kind); {
		case c.Gated() && !c.advances() && traits.OnAWS():
			k.fail(path, "canary, after, bake, alarms and window do not apply to a %s cluster, whose images amiferry never moves; remove them, or add publish", c.Kind)
		case c.Gated() && !c.advances():
			k.fail(path, "canary, after, bake, alarms and window do not apply to a %s cluster, whose images amiferry never moves; remove them", c.Kind)
		case c.BootsCanary() && !traits.Advances():
			k.fail(path+".canary", "amiferry starts no node in a %s cluster; remove this key, and name a cluster that has a canary in after", c.Kind)
		}
		if c.Bake > 0 && len(c.After) == 0 {
			k.fail(path+".bake", "it is the time that a release must run in the clusters of after; name those, or use soak")
		}
		parseAll(k, path+".alarms", &c.Alarms, parseAlarm)
		if c.Window != nil {
			k.window(path+".window", c.Window)
		}
		parseAll(k, path+".after", &c.After, func(name string) (string, error) {
			earlier, err := all.FindCluster(name)
			switch traits := kind.Of(earlier.Kind); {
			case err != nil, traits.Advances():
			case !traits.Groups:
				err = fmt.Errorf("%s is a %s cluster, whose releases amiferry does not follow; take it out", name, earlier.Kind)
			case len(earlier.Publish) == 0 || !earlier.HasCredential():
				err = fmt.Errorf("%s is a %s cluster, which vouches for a release only with publish and a kubeconfigSecret; give it both, or take it out", name, earlier.Kind)
			}
			return name, err
		})
		if slices.ContainsFunc(all.Earlier(*c), func(earlier Cluster) bool { return earlier.Name == c.Name }) {
			k.fail(path+".after", "this leads back to %s, which would wait for itself; break the circle", c.Name)
		}
	}
}

func parseAlarm(name string) (string, error) {
	const longest = 255
	if _, bare, isARN := strings.Cut(name, ":alarm:"); isARN && strings.HasPrefix(name, "arn:") {
		return "", fmt.Errorf("an alarm is in the cluster's own account and region; write only its name, %q", bare)
	}
	if strings.TrimSpace(name) == "" || utf8.RuneCountInString(name) > longest || strings.ContainsFunc(name, unicode.IsControl) {
		return "", fmt.Errorf("%.80q is not the name of an alarm, which has 1 to %d characters on one line", name, longest)
	}
	return name, nil
}

// Earlier lists the clusters that a cluster comes after, directly or through others.
func (c Config) Earlier(cluster Cluster) (earlier []Cluster) {
	if len(cluster.After) == 0 {
		return nil
	}
	unseen := make(map[string]*Cluster, len(c.Clusters))
	for i := range slices.Backward(c.Clusters) {
		unseen[c.Clusters[i].Name] = &c.Clusters[i]
	}
	for names := slices.Clone(cluster.After); len(names) > 0; names = names[1:] {
		if next := unseen[names[0]]; next != nil {
			delete(unseen, next.Name)
			earlier, names = append(earlier, *next), append(names, next.After...)
		}
	}
	return earlier
}

// shortestWindow, in minutes, holds two of the stack's sweeps.
const shortestWindow = 10

func (k *checker) window(path string, w *Window) {
	k.limits(path, "days", "timeZone")
	if w.Days != nil && len(w.Days) == 0 {
		k.fail(path+".days", "with no day it would never open; list some, or remove this key for all")
	}
	parseAll(k, path+".days", &w.Days, func(s string) (string, error) {
		for day := range time.Weekday(7) {
			if strings.EqualFold(s, day.String()) {
				s = s[:3]
			}
		}
		return oneOf("day", s, "mon", "tue", "wed", "thu", "fri", "sat", "sun")
	})
	from, fromErr := minuteOfDay(w.From)
	to, toErr := minuteOfDay(w.To)
	switch {
	case fromErr != nil:
		k.fail(path+".from", "%v", fromErr)
	case toErr != nil:
		k.fail(path+".to", "%v", toErr)
	case from == to || from == minutesInDay:
		k.fail(path, `from %s to %s could mean never or always; for whole days, write from: "00:00" and to: "24:00"`, w.From, w.To)
	case (to-from+minutesInDay-1)%minutesInDay+1 < shortestWindow:
		k.fail(path, "from %s to %s could fall between two sweeps; make it at least %d minutes long", w.From, w.To, shortestWindow)
	}
	// "Local" would mean one thing on a laptop and another in Lambda.
	if _, err := time.LoadLocation(w.TimeZone); err != nil || w.TimeZone == "Local" {
		k.fail(path+".timeZone", "%q is not a time zone; write an IANA name such as Europe/Berlin, or UTC", w.TimeZone)
	}
}
