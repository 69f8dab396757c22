// Package prune deletes amiferry's own copies once nothing has a use for them.
// It looks at clusters as well as at EC2, and where it cannot look, it deletes nothing.
package prune

import (
	"fmt"
	"slices"
	"time"

	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/image"
)

// recentLaunch is how long a launch keeps a copy. It shows a user that nothing
// else does, such as a weekly batch job.
const recentLaunch = 7 * 24 * time.Hour

// readersCache is how long a copy stays after a parameter last named it. Readers keep
// the id, as a Terraform plan or a pipeline's variable does.
const readersCache = 7 * 24 * time.Hour

// Inventory is all that is known of one region.
type Inventory struct {
	Now time.Time
	// Images are the account's own. Only copies among them are considered.
	Images []image.Image
	// Users holds the clusters and mirrors that this run read, by Claim.Holder,
	// with their settings for pruning, which may be nil.
	Users map[image.Claim]*config.Prune
	// Heirs lists, for an id, the users that have yet to take its old claims over.
	Heirs map[string][]image.Claim
	// Choosable says, for a source, how its release could be chosen if no disabled copy denied it.
	Choosable map[image.Ref]string
	// Wanted says, for a source, who wants it.
	Wanted map[image.Ref]string
	// Named says, for an id, what names it.
	Named  map[string]string
	Shared map[string]bool
	// Replaced says, for an id, which parameter named it within readersCache, and until when.
	Replaced map[string]string
	// Fallbacks says, for an id, which cluster or mirror may take it up during this run.
	Fallbacks map[string]string
}

// Decision is the fate of one copy.
type Decision struct {
	Copy   image.Copy
	Delete bool
	// Why is a clause whose subject is the copy, such as "has deregistration protection".
	Why string
	// WhyWent is Why in the past tense, for a copy that is to be deleted.
	WhyWent string
}

func (d *Decision) goes(why, whyWent string) { d.Delete, d.Why, d.WhyWent = true, why, whyWent }

// Decide judges every copy, from the newest release. It calls nothing.
func Decide(inv Inventory) []Decision {
	copies := image.Copies(inv.Images)
	slices.SortFunc(copies, func(a, b image.Copy) int { return image.ByRelease(b, a) })

	decisions := make([]Decision, len(copies))
	choices, newer := image.NewChoices(copies), releases{}
	for i, c := range copies {
		d, chosen := Decision{Copy: c, Why: inv.inUse(c)}, choices.Among(c)
		switch {
		case d.Why != "":
		case c.State == image.Failed && inv.Wanted[c.Source] != "" && chosen.State != image.Available:
			// Without it, a lost ledger would start the attempts again, on tokens that are spent.
			d.Why = "failed, and its tags count the attempts at a source that is still wanted"
		case c.State == image.Failed:
			d.goes("failed", "failed")
		case c.State == image.Disabled:
			if d.Why = inv.whyDisabledStays(c, newer); d.Why == "" {
				d.goes("is disabled, holds a release that nothing can choose, and is past keep and olderThan",
					"was disabled, held a release that nothing could choose, and was past keep and olderThan")
			}
		case c.State != image.Available:
			d.Why = fmt.Sprintf("is %s", c.State)
		case chosen.ID != c.ID && !slices.ContainsFunc(inv.users(c), func(user image.Claim) bool { return !slices.Contains(inv.users(chosen), user) }):
			d.goes("duplicates "+chosen.ID, "duplicated "+chosen.ID)
		default:
			d.Why = inv.retained(c, newer)
			if d.Why == "" {
				d.goes("is unused, and past keep and olderThan", "was unused, and past keep and olderThan")
			}
		}
		decisions[i] = d
		if c.State == image.Available {
			newer.add(c, inv.users(c))
		}
	}
	return decisions
}

// releases holds the sources of which each user has an available copy.
type releases map[series]map[image.Ref]bool

// series is what keep counts in.
type series struct {
	user image.Claim
	arch image.Arch
}

func (r releases) add(c image.Copy, users []image.Claim) {
	for _, user := range users {
		s := series{user, c.Arch}
		if r[s] == nil {
			r[s] = map[image.Ref]bool{}
		}
		r[s][c.Source] = true
	}
}

// besides counts a user's releases other than a copy's own.
func (r releases) besides(c image.Copy, user image.Claim) int {
	sources := r[series{user, c.Arch}]
	if sources[c.Source] {
		return len(sources) - 1
	}
	return len(sources)
}

// users lists who has a claim on a copy.
func (inv Inventory) users(c image.Copy) []image.Claim { return c.HoldersAfter(inv.Heirs[c.ID]...) }

// whyDisabledStays keeps a disabled copy while it matters, since nothing else says that its release is recalled.
func (inv Inventory) whyDisabledStays(c image.Copy, newer releases) string {
	if how := inv.Choosable[c.Source]; how != "" {
		return "is disabled, which denies its release, and " + how
	}
	if why := inv.retained(c, newer); why != "" {
		return "is disabled, and " + why
	}
	return ""
}

const isShared = "is shared, and other accounts' use of it cannot be seen"

func namedBy(object string) string { return "is named by " + object }

// inUse gives the reasons that hold for any copy, even a failed one.
func (inv Inventory) inUse(c image.Copy) string {
	switch {
	case inv.Named[c.ID] != "":
		return namedBy(inv.Named[c.ID])
	case inv.Wanted[c.Ref] != "":
		return "is itself the source that " + inv.Wanted[c.Ref] + " wants"
	case !c.LastLaunched.IsZero() && inv.Now.Sub(c.LastLaunched) < recentLaunch:
		return "was last launched on " + c.LastLaunched.UTC().Format(time.DateOnly) + ", so something may still use it"
	case inv.Replaced[c.ID] != "":
		return "was named by " + inv.Replaced[c.ID] + ", and readers may have cached that"
	case c.Protected:
		return "has deregistration protection"
	case inv.Shared[c.ID]:
		return isShared
	}
	for _, claim := range inv.users(c) {
		switch settings, read := inv.Users[claim]; {
		case claim == image.ManualClaim:
			return "was copied by hand"
		case !read:
			return "is claimed by " + claim.Whose() + ", which this run did not read"
		case settings == nil:
			return "is claimed by " + claim.User() + ", which has no prune"
		}
	}
	return ""
}

// retained gives the reasons to keep an unused release, given the newer ones.
func (inv Inventory) retained(c image.Copy, newer releases) string {
	if who := inv.Wanted[c.Source]; who != "" {
		return "holds a release that is still wanted by " + who
	}
	for _, claim := range inv.users(c) {
		switch settings := inv.Users[claim]; {
		case newer.besides(c, claim) < settings.Keep:
			return fmt.Sprintf("is among the %d newest of %s", settings.Keep, claim.User())
		case inv.Now.Sub(c.Created) < time.Duration(settings.OlderThan):
			return fmt.Sprintf("is younger than the %s of %s", settings.OlderThan, claim.User())
		}
	}
	if who := inv.Fallbacks[c.ID]; who != "" {
		return "is the best that " + who + " has to fall back on"
	}
	return ""
}
