package rollout

import (
	"testing"
	"time"

	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/control"
	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/image"
)

func TestWhatCountsTowardsABake(t *testing.T) {
	r := plain("r1")
	// Each letter is one look, an hour after the last: nodes, no nodes, firing, missing, unread, an alarm that came and went, denied.
	// With x its nodes are not Ready, and a capital adds an alarm.
	for looks, want := range map[string]time.Duration{
		"nnnn": 3, "-nnn": 2, "nn--nn": 2, "nnn--": 2, "nnfnn": 1, "nnf": 0, "nnmnn": 1, "nnunn": 4, "unn": 1,
		"nnbn": 1, "nnn-F-": 2, "nnf-n": 0, "nndnn": 1, "n-": 0, "nnnxXnn": 1, "nnnxxnn": 3,
	} {
		var bakes Bakes
		at := now
		for _, letter := range looks {
			at = at.Add(time.Hour)
			look := Look{Now: at, Releases: []Progress{{Release: r, Standing: Standing{Stage: Joined}}}, Working: []Release{r}}
			switch letter {
			case '-':
				look.Working = nil
			case 'F':
				look.Working, look.Alarms.Firing = nil, []string{"errors"}
			case 'x':
				look.Working, look.Unready = nil, []Release{r}
			case 'X':
				look.Working, look.Unready, look.Alarms.Firing = nil, []Release{r}, []string{"errors"}
			case 'f':
				look.Alarms.Firing = []string{"errors"}
			case 'm':
				look.Alarms.Missing = []string{"errors"}
			case 'u':
				look.Alarms.Err = unread
			case 'b':
				look.Alarms.Calm = at
			case 'd':
				look.Releases[0].Stage = Denied
			}
			bakes = bakes.With(look)
		}
		if got := time.Duration(bakes.Of(r, at).Baked); got != want*time.Hour {
			t.Errorf("%s: baked for %s, want %d hours", looks, got, want)
		}
	}
}

func TestBakesAndAlarms(t *testing.T) {
	baked := func(version string, hours time.Duration, growing bool) Progress {
		p := at(Joined, plain(version))
		if p.Baked = config.Duration(hours * time.Hour); growing {
			p.BakingSince = now.Add(-hours * time.Hour)
		}
		return p
	}
	bake := func(s *scene, releases ...Progress) { s.in.Health.Bake = 24 * time.Hour; s.after(releases...) }
	expedite := func(s *scene) { s.in.Controls.List = []control.Control{{Kind: control.Expedite, Target: "r4"}} }
	firing := func(s *scene) { s.in.Health.Alarms.Firing = []string{"errors"} }
	owed := func(s *scene) {
		s.in.Health.Owed = []Owed{{Release: plain("r2"), To: "prod", Until: now.Add(time.Hour)}}
	}
	skipped := outcome{Action: Write, To: "r4", Reason: finding.GatesSkipped}
	table{
		"it has baked":               {func(s *scene) { bake(s, baked("r4", 24, true)) }, writes("r4")},
		"it bakes":                   {func(s *scene) { bake(s, baked("r4", 23, true)) }, waits(Baking, finding.Baking)},
		"an older one has":           {func(s *scene) { bake(s, baked("r4", 1, true), baked("r3", 24, false)) }, writes("r3").past(Baking, finding.Baking)},
		"only a canary has run":      {func(s *scene) { bake(s, baked("r4", 0, false)) }, waits(Baking, finding.GateStuck)},
		"expedite skips the bake":    {func(s *scene) { bake(s, baked("r4", 0, false)); expedite(s) }, writes("r4")},
		"and so does --skip-gates":   {func(s *scene) { bake(s, baked("r4", 0, false)); s.in.SkipGates = true }, skipped},
		"an alarm in staging":        {func(s *scene) { bake(s, baked("r4", 24, true)); s.in.Earlier[0].Alarm = "firing"; expedite(s) }, waits(After, finding.AwaitingCluster)},
		"an alarm here":              {func(s *scene) { firing(s); expedite(s); s.in.Canary = true }, waits(Alarmed, finding.AlarmHolds)},
		"or one that cannot be read": {func(s *scene) { s.in.Health.Alarms.Err = unread }, waits(Alarmed, finding.AlarmHolds)},
		"holds no repair":            {func(s *scene) { firing(s); s.g.Need = Repair }, writes("r4")},
		"and may be skipped":         {func(s *scene) { firing(s); s.in.SkipGates = true }, skipped},
		"staging stays for the bake": {owed, waits(Queued, finding.Baking)},
		"unless a newer is hurried":  {func(s *scene) { owed(s); expedite(s) }, writes("r4")},
		"or its own has failed":      {func(s *scene) { owed(s); s.failed("r2") }, writes("r4")},
	}.run(t)
}

func TestWhatALaterClusterAwaits(t *testing.T) {
	on := func(version string, arch image.Arch) Release {
		return Release{Line: "coreos", Version: version, Arch: arch}
	}
	later := Bakes{}.With(Look{Releases: []Progress{at(Joined, on("9.0.20250601-0", image.X86)), at(Denied, on("9.0.20250801-0", image.X86))}})
	for r, want := range map[Release]bool{
		on("9.0.20250501-0", image.X86): false, on("9.0.20250601-0", image.X86): false, on("9.0.20250701-0", image.X86): true,
		on("9.0.20250701-0", image.Arm): false, on("9.0.20250801-0", image.X86): false,
	} {
		if later.Awaits(r, Bakes{}) != want {
			t.Errorf("%v: want %t", r, want)
		}
	}
}

func TestALaterClusterAwaitsNoEarlierBottlerocket(t *testing.T) {
	on := func(version string) Release {
		return Release{Line: "bottlerocket", Version: "bottlerocket@" + version, Arch: image.X86}
	}
	later := Bakes{}.With(Look{Releases: []Progress{at(Joined, on("v1.10.0"))}})
	for version, want := range map[string]bool{"v1.9.0": false, "v1.10.0": false, "v1.10.1": true, "v1.100.0": true} {
		if later.Awaits(on(version), Bakes{}) != want {
			t.Errorf("%s: want %t", version, want)
		}
	}
}
