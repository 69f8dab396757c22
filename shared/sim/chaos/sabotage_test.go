package chaos

import (
	"bytes"
	"context"
	"net/http"
	"path"
	"regexp"
	"slices"
	"testing"

	"github.com/amiferry/amiferry/shared/client/ledger"
	"github.com/amiferry/amiferry/shared/client/notify"
	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/control"
	"github.com/amiferry/amiferry/shared/finding"
)

// sabotage takes a safeguard away on the wire, which to the simulators looks the
// same as a product that lacks it. The zero value changes nothing.
type sabotage struct {
	onRequest, onReply func(*call) []byte
	// aimsAt gives the name of another object for a call to reach, or "".
	aimsAt func(*call) string
	// onConfig changes the config that the functions get.
	onConfig func(*config.Config)
	// withhold drops findings from notifications.
	withhold func(finding.Finding) bool
	// loseKind is a kind of record that the ledger takes and does not keep.
	loseKind string
	// anySender has every event pass for the hub's. inTurn has a run's other calls wait behind one that hangs.
	anySender, inTurn bool
	// misplaces is a kind of control that is stored for no cluster.
	misplaces control.Kind
	// looksOnce gives a run its first answer about the controls again, and unreadIsNone has a failed read pass for an empty one.
	looksOnce, unreadIsNone bool
	// anyRelease has rollback --from take back objects on other releases too, and hurries stores a freeze as an expedite.
	anyRelease, hurries bool
}

func (s sabotage) request(c *call) {
	if s.onRequest != nil {
		c.body = s.onRequest(c)
	}
}

func (s sabotage) aim(c *call, sent *http.Request) {
	if s.aimsAt != nil && s.aimsAt(c) != "" {
		sent.URL = sent.URL.JoinPath("..", s.aimsAt(c))
	}
}

func (s sabotage) reply(c *call) []byte {
	if s.onReply != nil {
		return s.onReply(c)
	}
	return c.reply
}

func (s sabotage) message(m notify.Message) notify.Message {
	if s.withhold != nil {
		m.Findings = slices.DeleteFunc(slices.Clone(m.Findings), s.withhold)
	}
	return m
}

// lossy is a ledger under loseKind.
type lossy struct {
	ledger.Store
	kind string
}

func (l lossy) Put(ctx context.Context, item ledger.Item) error {
	if path.Base(item.Kind) == l.kind {
		return nil
	}
	return l.Store.Put(ctx, item)
}

func stripRequest(action, pattern string) sabotage { return rewriteRequest(action, pattern, "") }

func rewriteRequest(action, pattern, with string) sabotage {
	re := regexp.MustCompile(pattern)
	return sabotage{onRequest: func(c *call) []byte {
		if c.action != action {
			return c.body
		}
		return re.ReplaceAll(c.body, []byte(with))
	}}
}

func rewriteReplies(pattern, with string) sabotage {
	re := regexp.MustCompile(pattern)
	return sabotage{onReply: func(c *call) []byte { return re.ReplaceAll(c.reply, []byte(with)) }}
}

// hideFromPrune answers some of the pruner's look-ups with an empty list.
func hideFromPrune(actions ...string) sabotage {
	return sabotage{onReply: func(c *call) []byte {
		switch {
		case !c.by.prunes() || !slices.Contains(actions, c.action):
			return c.reply
		case bytes.HasPrefix(c.reply, []byte("<")):
			return []byte("<" + c.action + "Response/>")
		}
		return []byte("{}")
	}}
}

// ignoring has the functions act as if no cluster or mirror had a setting.
func ignoring(drop func(*config.Lifecycle)) sabotage {
	return sabotage{onConfig: func(cfg *config.Config) {
		for i := range cfg.Clusters {
			drop(&cfg.Clusters[i].Lifecycle)
		}
		for i := range cfg.Mirrors {
			drop(&cfg.Mirrors[i].Lifecycle)
		}
	}}
}

var (
	alwaysFollowing = sabotage{onConfig: func(cfg *config.Config) { cfg.Clusters[0].Mode = config.Follow }}
	// ownOrder makes duplicates, and has every other run take the later of them for the earlier.
	ownOrder = sabotage{onRequest: stripRequest("CopyImage", `ClientToken=\w+&`).onRequest, onReply: func(c *call) []byte {
		if before, after, found := bytes.Cut(c.reply, []byte("<creationDate>2026-09-01")); found && c.by.serial%2 == 0 {
			return slices.Concat(before, []byte("<creationDate>2026-09-02"), after)
		}
		return c.reply
	}}
	damagingPages = sabotage{onRequest: func(c *call) []byte {
		if c.action == writePages && len(c.body) > 0 {
			c.body[0]++
		}
		return c.body
	}}
)

func TestSabotageIsCaught(t *testing.T) {
	t.Parallel()
	catchSabotage(t, having(unseenCopies, troubledFaults), map[string]plot{
		"each run has its own order": {ownOrder, sameChoice, 59},
	})
	catchSabotage(t, troubledFaults, map[string]plot{
		"no resourceVersion in a patch": {stripRequest("PATCH machinesets", `"resourceVersion":"\d+",`), overrideKept, 26},
		"soak is ignored":               {ignoring(func(l *config.Lifecycle) { l.Soak = 0 }), soakKept, 8},
		"the mode is ignored":           {alwaysFollowing, modeKept, 10},
		"a stranger gets access":        {rewriteRequest("ModifyImageAttribute", `UserId=\d+`, "UserId="+outsider), rightlyShared, 25},
		"a page is damaged":             {damagingPages, wholeDisk, 29},
	})
	catchSabotage(t, troubledDay, map[string]plot{
		"no client token":                {stripRequest("CopyImage", `ClientToken=\w+&`), oneCopy, 15},
		"no resourceVersion in a delete": {stripRequest("DELETE machines", `,"resourceVersion":"\d+"`), machineKept, 67},
		"prune sees no MachineSet":       {hideFromPrune("LIST machinesets"), usedImageKept, 60},
		"prune sees no instance":         {hideFromPrune("DescribeInstances", "DescribeImageReferences"), usedImageKept, 86},
		"prune sees no launch template":  {hideFromPrune("DescribeLaunchTemplateVersions", "DescribeImageReferences"), usedImageKept, 31},
		"pending passes for available":   {rewriteReplies(`<imageState>pending`, `<imageState>available`), fitImage, 29},
		"tags are taken on trust":        {rewriteReplies(`<sourceImageId>[^<]*</sourceImageId>`, ``), fitImage, 19},
		"available passes for pending":   {rewriteReplies(`<imageState>available`, `<imageState>pending`), converges, 2},
		"claims go unseen":               {rewriteReplies(`amiferry:for:cluster:`, `other:`), staysQuiet, 2},
		"deny is ignored":                {ignoring(func(l *config.Lifecycle) { l.Deny = nil }), denyKept, 14},
		"access is never taken away":     {stripRequest("ModifyImageAttribute", `LaunchPermission\.Remove[^&]*&`), accessEnds, 398},
		"failures go unseen":             {rewriteReplies(`"phase":"Failed"`, `"phase":"Provisioned"`), okMeansOK, 118},
		"nodes go unseen":                {rewriteReplies(`"nodeRef":`, `"other":`), nodeKept, 97},
		"no type needs ENA":              {rewriteReplies(`<enaSupport>required`, `<enaSupport>supported`), trueNews, 20},
		"no all-clear is sent":           {sabotage{withhold: func(f finding.Finding) bool { return f.Reason == finding.Cleared }}, trueNews, 38},
	})
}
