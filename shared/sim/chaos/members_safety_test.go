package chaos

import (
	"bytes"
	"cmp"
	"maps"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/amiferry/amiferry/shared/client/event"
	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/image"
)

const (
	ownAccount invariant = "nothing is written in the wrong account"
	ownKey     invariant = "a copy is made under the key of its account and region"
	ownRole    invariant = "each caller enters a member by its own role"
	ownEvents  invariant = "only the hub's own events, and members' news, wake amiferry"
	notHeldUp  invariant = "a sick member holds up no other account"
)

// unwelcome reports whether a payload is an event that its sender may not send.
func unwelcome(cfg config.Config, payload []byte) bool {
	if !event.IsEvent(payload) {
		return false
	}
	sender := field(payload, `"account": "`, `"`)
	return !configured(cfg, sender) || sender != hub && !bytes.Contains(payload, []byte(`"source": "aws.ec2"`))
}

// reaches says whether there is a route from a run to a cluster. A person has one to each.
func (inv *invocation) reaches(name string) bool {
	settings, _ := inv.config.Cluster(name)
	return inv.function.isCommand() || inv.config.NetworkOf(settings) == inv.network
}

// checkCaller judges every call, served or not.
func (w *world) checkCaller(c *call) {
	if c.by.unwelcome {
		w.violate(ownEvents, "%s sends %s for %s", c.by, c, c.by.cause)
	}
	if c.service != awsService {
		return
	}
	if !configured(c.by.config, c.account) {
		w.violate(ownAccount, "%s sends %s, which is not in its config", c.by, c)
	}
	if c.account != hub && c.action != "AssumeRole" {
		w.count["called as "+string(c.by.function.caller())]++
		if !strings.HasPrefix(c.role, "arn:aws:iam::"+c.account+":role/") || !strings.HasSuffix(c.role, "-"+hub+"-"+home+"-"+string(c.by.function.caller())) {
			w.violate(ownRole, "%s sends %s as %q", c.by, c, c.role)
		}
	}
	// The search for an id in deny may take 5 seconds.
	if w.sick.hangs && !w.calmSince.IsZero() && c.account != w.sick.account {
		w.count["went on beside a sick member"]++
		if idle := time.Since(cmp.Or(c.by.active, c.by.started)); idle >= attemptTimeout {
			w.violate(notHeldUp, "%s sends %s after it stood still for %s", c.by, c, idle)
		}
		c.by.active = time.Now()
	}
}

// checkAccount judges a write by what it is for: a run, a claim or a mirror.
func (w *world) checkAccount(write *call) {
	if write.service != awsService {
		return
	}
	cfg, at := write.by.config, write.at()
	wrong := func(whose string) { w.violate(ownAccount, "%s sends %s for %s", write.by, write, whose) }
	if settings, visits := write.by.cluster(); visits && accountOf(settings) != at.account {
		wrong(write.by.cause)
	}
	if write.by.function == reconcileFunction && write.by.prunes() && cmp.Or(strings.Trim(write.by.cause, pruneGroup+"/"), hub) != at.account {
		wrong(write.by.cause)
	}
	mirrored := slices.Contains(mirrorPlaces(cfg), at)
	// Access is taken back wherever it was given, and the hub lends its own images where they are.
	grants := strings.HasPrefix(write.action, "Modify") && bytes.Contains(write.body, []byte(".Add.")) && at != inHub(upstream)
	if !mirrored && (write.action == "PutParameter" || grants) {
		wrong("the mirror")
	}
	// A copy that is under way is seen through, even if its mirror has left since.
	mirrored = mirrored || write.by.function == copyFunction && slices.ContainsFunc(w.invocations, func(inv *invocation) bool {
		return slices.Contains(mirrorPlaces(inv.config), at) && configured(cfg, at.account)
	})
	form, _ := url.ParseQuery(string(write.body)) // SSM's JSON has no form
	for _, key := range slices.Sorted(maps.Keys(form)) {
		claim := image.Claim(form.Get(key))
		_, ofMirror := claim.Mirror()
		ofCluster := slices.ContainsFunc(slices.Concat(w.clusters, w.gone), func(c *cluster) bool { return c.place() == at && image.ClusterClaim(c.InfraID) == claim.Plain() })
		if strings.HasPrefix(string(claim), image.ClaimPrefix) && !ofCluster && (!ofMirror || !mirrored) && (claim != image.ManualClaim || !w.asked[at]) {
			wrong(string(claim))
		}
	}
	if write.action == "CopyImage" {
		want := copiesIn(cfg, at.account)
		if key := form.Get("KmsKeyId"); key != want.KMSKeys[at.region] || form.Has("Encrypted") != (want.Key(at.region) != image.KeyNone) {
			w.violate(ownKey, "%s sends %s with the key %q", write.by, write, key)
		}
	}
}

// checkLabel holds that news of a cluster names its account.
func (w *world) checkLabel(by *invocation, f finding.Finding) {
	if settings, named := by.config.Cluster(f.Cluster); named && accountOf(settings) != cmp.Or(f.Account, hub) {
		w.violate(trueNews, "%s puts %s of %s in account %q", by, f.Object, f.Cluster, f.Account)
	}
}

// checkDoubts holds that a run says so, if it wrote while an id in deny could not be looked up.
func (w *world) checkDoubts(inv *invocation) {
	if len(inv.doubts) > 0 && !inv.killed.Load() && !inv.found(finding.DenyUnresolved) {
		w.violate(denyKept, "%s", inv.doubts[0])
	}
}

// sound reports whether amiferry can, and should, work in an account.
func (w *world) sound(account string) bool {
	return configured(w.config, account) && account != w.sick.account
}

// inDoubt reports whether deny names a copy that only the sick member can explain.
func (w *world) inDoubt(l config.Lifecycle) bool {
	return w.sick.account != "" && slices.ContainsFunc(l.Deny, func(id string) bool { return w.trusted[id].route.account == w.sick.account })
}

func (w *world) soundMirrorPlaces() []place {
	return slices.DeleteFunc(streamPlaces(w.config), func(at place) bool { return !w.sound(at.account) || w.inDoubt(w.config.Mirrors[0].Lifecycle) })
}

// checkSickIsTold holds that an alert about the sick member is open, as a pager would have it.
func (w *world) checkSickIsTold() {
	hasCluster := slices.ContainsFunc(w.config.Clusters, func(c config.Cluster) bool { return c.Account == w.sick.account })
	if w.sick.account == "" || !hasCluster && !slices.ContainsFunc(mirrorPlaces(w.config), func(at place) bool { return at.account == w.sick.account }) {
		return
	}
	w.count["converged beside a sick member"]++
	open := map[string]bool{}
	for _, m := range w.inbox {
		for _, f := range m.Findings {
			if f.Account == w.sick.account && (f.Reason == finding.MemberRefused || f.Reason == finding.AWSUnavailable) {
				open[f.Key] = true
			} else if f.State == finding.OK || f.State == finding.Changed {
				delete(open, f.Key)
			}
		}
	}
	hidden := slices.ContainsFunc(slices.Collect(maps.Values(w.beliefs)), func(b belief) bool {
		return b.findings[0].Account == w.sick.account && w.mayHide(b)
	})
	if len(open) == 0 && !hidden {
		w.violate(converges, "%s is sick, and no one was told", w.sick.account)
	}
}
