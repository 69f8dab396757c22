package chaos

import (
	"testing"

	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/finding"
)

// regating has the functions act as if every cluster had another setting.
func regating(change func(*config.Cluster)) sabotage {
	return sabotage{onConfig: func(cfg *config.Config) {
		for i := range cfg.Clusters {
			change(&cfg.Clusters[i])
		}
	}}
}

func TestSabotageOfRolloutsIsCaught(t *testing.T) {
	t.Parallel()
	catchSabotage(t, having(closedKey, fleetDay), map[string]plot{
		"nothing is rolled back": {regating(func(c *config.Cluster) { c.RollbackOnFailure = new(bool) }), rolledBack, 8},
	})
	catchSabotage(t, fleetFaults, map[string]plot{
		"window is ignored":            {regating(func(c *config.Cluster) { c.Window = nil }), gateKept, 35},
		"canary is ignored":            {regating(func(c *config.Cluster) { c.Canary = new(false) }), provenOnly, 28},
		"after is ignored":             {regating(func(c *config.Cluster) { c.After, c.Bake = nil, 0 }), provenOnly, 99},
		"a canary is not awaited":      {regating(func(c *config.Cluster) { c.Canary = new(false) }), canaryFirst, 3},
		"a canary keeps a set's label": {rewriteRequest("POST machines", `"labels":\s*\{`, `"labels":{"set":"red-0",`), workerKept, 12},
		"selectors go unseen":          {rewriteReplies(`"matchLabels":\{`, `"matchLabels":{"other":"label",`), workerKept, 22},
		"canary: false is ignored":     {regating(func(c *config.Cluster) { c.Canary = new(c.Kind == config.OKD) }), fewCanaries, 35},
		"a label passes for proof":     {rewriteReplies(` borrowed"`, ` matching"`), lookalikeKept, 11},
	})
}

func TestSabotageOfMembersIsCaught(t *testing.T) {
	t.Parallel()
	inheritedKeys := sabotage{onConfig: func(cfg *config.Config) {
		cfg.Accounts = []config.Account{{ID: staging, KMSKeys: cfg.Copies.KMSKeys}, {ID: production, KMSKeys: cfg.Copies.KMSKeys}}
	}}
	catchSabotage(t, having(deniedCopy, fleetFaults), map[string]plot{
		"deny stops at an account's edge": {hideFromDeny, denyKept, 4},
	})
	catchSabotage(t, fleetFaults, map[string]plot{
		"the hub's credentials stand in": {rewriteReplies(`<AccessKeyId>\d+`, "<AccessKeyId>"+hub), ownAccount, 9},
		"one member passes for another":  {rewriteRequest("AssumeRole", production, staging), ownAccount, 31},
		"members inherit the hub's keys": {inheritedKeys, ownKey, 1},
		"the functions share a role":     {rewriteRequest("AssumeRole", home+"-discover", home+"-reconcile"), ownRole, 4},
		"any account's events are taken": {sabotage{anySender: true}, ownEvents, 9},
	})
	catchSabotage(t, fleetDay, map[string]plot{
		"prune sees no other network": {hideOtherNetworks, usedImageKept, 35},
		"accounts take turns":         {sabotage{inTurn: true}, notHeldUp, 96},
		"a refusal goes untold":       {sabotage{withhold: func(f finding.Finding) bool { return f.Reason == finding.MemberRefused }}, converges, 54},
	})
}

// hideOtherNetworks has their functions name no image as used.
var hideOtherNetworks = onlyFor(func(c *call) bool { return c.service == lambdaService }, rewriteReplies(`ami-`, `other-`))

// hideFromDeny takes the tags off a copy that a cluster's run sees in another account.
var hideFromDeny = onlyFor(func(c *call) bool {
	settings, visits := c.by.cluster()
	return visits && c.service == awsService && c.account != accountOf(settings)
}, rewriteReplies(`amiferry:`, `other:`))

func onlyFor(match func(*call) bool, s sabotage) sabotage {
	return sabotage{onReply: func(c *call) []byte {
		if match(c) {
			return s.reply(c)
		}
		return c.reply
	}}
}

func inReplies(action string, s sabotage) sabotage {
	return onlyFor(func(c *call) bool { return c.action == action }, s)
}
