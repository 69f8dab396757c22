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
	// Fallbacks says, for an id, which cluster or mirror may take it up during this run.
	Fallbacks map[string]string
}

// Decision is the fate of one copy.
type Decision struct {
	Copy   image.Copy
	Delete bool
	Why    string
}

// Decide judges every copy, from the newest release. It calls nothing.
func Decide(inv Inventory) []Decision {
	copies := image.Copies(inv.Images)
	slices.SortFunc(copies, func(a, b image.Copy) int { return image.ByRelease(b, a) })

	decisions := make([]Decision, len(copies))
	for i, c := range copies {
		d := Decision{Copy: c, Why: inv.inUse(c)}
		chosen, _ := image.Choose(copies, c.Source, c.Key)
		switch {
		case d.Why != "":
		case c.State == image.Failed && inv.Wanted[c.Source] != "" && chosen.State != image.Available:
			// Without it, a lost ledger would start the attempts again, on tokens that are spent.
			d.Why = "It failed, and its tags count the attempts at a source that is still wanted."
		case c.State == image.Failed:
			d.Delete, d.Why = true, "It failed."
		case c.State == image.Disabled:
			d.Delete, d.Why = inv.judgeDisabled(c, copies[:i])
		case c.State != image.Available:
			d.Why = fmt.Sprintf("It is %s.", c.State)
		case chosen.ID != c.ID && !slices.ContainsFunc(inv.users(c), func(user image.Claim) bool { return !slices.Contains(inv.users(chosen), user) }):
			d.Delete, d.Why = true, "It duplicates "+chosen.ID+"."
		default:
			d.Why = inv.retained(c, copies[:i])
			if d.Why == "" {
				d.Delete, d.Why = true, "Nothing uses it, and it is past keep and olderThan."
			}
		}
		decisions[i] = d
	}
	return decisions
}

// users lists who has a claim on a copy.
func (inv Inventory) users(c image.Copy) []image.Claim {
	users := c.Holders()
	for _, heir := range inv.Heirs[c.ID] {
		users = append(slices.DeleteFunc(users, func(user image.Claim) bool { return user == heir.Plain() }), heir)
	}
	return users
}

// judgeDisabled keeps a disabled copy while it matters, since nothing else says that its release is recalled.
func (inv Inventory) judgeDisabled(c image.Copy, newer []image.Copy) (goes bool, why string) {
	if how := inv.Choosable[c.Source]; how != "" {
		return false, "It is disabled, which denies its release, and " + how + "."
	}
	if why := inv.retained(c, newer); why != "" {
		return false, "It is disabled. " + why
	}
	return true, "It is disabled, nothing can choose its release, and it is past keep and olderThan."
}

// inUse gives the reasons that hold for any copy, even a failed one.
func (inv Inventory) inUse(c image.Copy) string {
	switch {
	case inv.Named[c.ID] != "":
		return "It is named by " + inv.Named[c.ID] + "."
	case inv.Wanted[c.Ref] != "":
		return "It is itself the source that " + inv.Wanted[c.Ref] + " wants."
	case c.Protected:
		return "It has deregistration protection."
	case inv.Shared[c.ID]:
		return "It is shared, and other accounts' use of it cannot be seen."
	}
	for _, claim := range inv.users(c) {
		switch settings, read := inv.Users[claim]; {
		case claim == image.ManualClaim:
			return "It was copied by hand."
		case !read:
			return "It is claimed by " + claim.Whose() + ", which this run did not read."
		case settings == nil:
			return "It is claimed by " + claim.User() + ", which has no prune."
		}
	}
	return ""
}

// retained gives the reasons to keep an unused release, given all newer copies.
func (inv Inventory) retained(c image.Copy, newer []image.Copy) string {
	if who := inv.Wanted[c.Source]; who != "" {
		return "Its source is still wanted by " + who + "."
	}
	for _, claim := range inv.users(c) {
		releases := map[image.Ref]bool{}
		for _, other := range newer {
			if len(releases) >= inv.Users[claim].Keep {
				break
			}
			if other.Arch == c.Arch && other.State == image.Available && other.Source != c.Source && slices.Contains(inv.users(other), claim) {
				releases[other.Source] = true
			}
		}
		switch settings := inv.Users[claim]; {
		case len(releases) < settings.Keep:
			return fmt.Sprintf("It is among the %d newest of %s.", settings.Keep, claim.User())
		case inv.Now.Sub(c.Created) < time.Duration(settings.OlderThan):
			return fmt.Sprintf("It is younger than the %s of %s.", settings.OlderThan, claim.User())
		}
	}
	if who := inv.Fallbacks[c.ID]; who != "" {
		return "It is the best that " + who + " has to fall back on."
	}
	return ""
}
