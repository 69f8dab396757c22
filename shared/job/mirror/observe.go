// Package mirror keeps copies of upstream images in step with their source. A
// pass is Observe, the pure MakePlan, and Apply, which shares and publishes. The
// plan also lists the copies and Azure disks that are wanted; making those is
// left to the caller.
package mirror

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/amiferry/amiferry/shared/client/clock"
	"github.com/amiferry/amiferry/shared/client/cloud"
	"github.com/amiferry/amiferry/shared/client/ledger"
	"github.com/amiferry/amiferry/shared/client/parallel"
	"github.com/amiferry/amiferry/shared/client/web"
	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/control"
	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/image"
	"github.com/amiferry/amiferry/shared/image/release"
	"github.com/amiferry/amiferry/shared/job/deny"
	"github.com/amiferry/amiferry/shared/job/grants"
)

// Service looks after the mirrors of one account.
type Service struct {
	// Stack is whose mirrors they are.
	Stack image.Stack
	// OwnStack says that its region is where it is deployed, or is in the config. Otherwise AWS_REGION chose it.
	OwnStack bool
	// Configured lists them all. The deny and shareWith of one that a pass leaves out still apply to its copies.
	Configured []config.Mirror
	Account    cloud.Account
	// Organization is the config of all accounts, and AccountOf reaches any of them.
	Organization config.Config
	AccountOf    func(id string) cloud.Account
	Denials      *deny.Finder
	Controls     ledger.Controls
	Grants       grants.Book
	// Leftovers, if set, adds a plan that takes back what the selected mirrors
	// have granted in the regions and accounts that the config no longer gives them.
	Leftovers Selector
	// Guest says that the stack is deployed with another config. What that one's other mirrors have granted stays.
	Guest bool
	// NoStack says that none is deployed, so a mirror that the config lacks may be that of a file with another ledger.
	NoStack bool
	// Sources, if set, is shared with the other accounts of a pass.
	Sources *Sources
	Streams *web.Streams
	Ledger  ledger.Store
	Clock   clock.Clock
}

// Depth says how much a pass reads.
type Depth int

const (
	// CopiesOnly reads sources and copies, so its plan neither shares nor publishes.
	CopiesOnly Depth = iota
	// Sweep also reads the parameters, and the sharing of a few copies in turn.
	Sweep
	// Audit reads the sharing of every copy.
	Audit
)

// Snapshot is everything that a plan is made from.
type Snapshot struct {
	now time.Time
	// account is a member's id, or "". hub is the hub's, if the config names any.
	account, hub string
	stack        image.Stack
	guest        bool
	noStack      bool
	ownStack     bool
	configured   []config.Mirror
	sourceTags   []string
	denials      *deny.Finder
	denied       deny.Sources
	controls     control.Set
	leftovers    Selector
	// granted is the record of grants. It is read only by a pass that shares.
	granted    grants.Entries
	grantedErr error
	views      []view
	regions    map[string]*region
}

// Observe reads each mirror's source, and each destination once for all mirrors.
// The client bounds how many of the calls are in flight in a region.
func (s Service) Observe(ctx context.Context, depth Depth, mirrors ...config.Mirror) Snapshot {
	sn := Snapshot{
		now: s.Clock.Now(), account: s.Account.Member, hub: s.Account.Hub.ID, stack: s.Stack, ownStack: s.OwnStack, guest: s.Guest, noStack: s.NoStack, configured: s.Configured, denials: s.Denials,
		sourceTags: s.Organization.Copies.SourceTags, regions: map[string]*region{},
	}
	offers, others := make([]offer, len(mirrors)), make([]peers, len(mirrors))
	var wg sync.WaitGroup
	for i, m := range mirrors {
		wg.Go(func() { offers[i] = s.Sources.read(m, func() offer { return s.readSource(ctx, m) }) })
		wg.Go(func() { others[i] = s.readPeers(ctx, depth, m) })
	}
	wg.Go(func() {
		var ids []string
		for _, m := range slices.Concat(mirrors, s.Configured) {
			ids = append(ids, m.Deny...)
		}
		sn.denied = s.Denials.Look(ctx, s.Denials.List(ids))
	})
	if len(mirrors) > 0 {
		wg.Go(func() { sn.controls = s.Controls.InForce(ctx, sn.now).In("") })
	}
	s.readRegions(ctx, sn.regions, s.regionsToRead(depth, mirrors))
	if depth > CopiesOnly {
		// It is read after the copies, so that it knows of every grant that their tags show.
		sn.granted, sn.grantedErr = s.Grants.Shares(ctx, s.Account.Member)
		sn.leftovers = s.Leftovers
		var recorded []string
		for ref, e := range sn.granted {
			if sn.leftovers.covers(e) {
				recorded = append(recorded, ref.Region)
			}
		}
		s.readRegions(ctx, sn.regions, recorded)
	}
	wg.Wait()
	for i, m := range mirrors {
		wg.Go(func() { s.readOwn(ctx, m, &offers[i], sn.earlierOwn(m, offers[i])) })
	}
	wg.Wait()
	for i, m := range mirrors {
		sn.views = append(sn.views, sn.choose(m, offers[i], others[i]))
		sn.views[i].sayUnknownDeny(sn)
	}
	if depth > CopiesOnly {
		parallel.Each(slices.Collect(maps.Values(sn.regions)), func(r *region) {
			due := sn.dueForAudit(r, depth)
			for _, v := range sn.views {
				due = append(append(due, v.unansweredToAudit(r)...), v.sharedByStandIns(r)...)
			}
			r.access, r.parameters = s.readAccess(ctx, due), s.readParameters(ctx, sn.views, r)
		})
		for _, v := range sn.views {
			v.recallUnpublished(sn)
		}
	}
	return sn
}

// readRegions lists the copies in those of the named regions that are not read yet.
func (s Service) readRegions(ctx context.Context, regions map[string]*region, names []string) {
	listings := map[*region]*listing{}
	for _, name := range names {
		if at := (deny.Place{Account: s.Account, Region: name}); regions[name] == nil {
			regions[name] = &region{name: name, place: at.String(), key: s.Account.Key(name)}
			listings[regions[name]] = s.Sources.list(ctx, at)
		}
	}
	for r, l := range listings {
		<-l.done
		r.setCopies(l.copies)
		r.twins, r.err = findTwins(s.Stack, l.copies), l.err
	}
}

// regionsToRead adds the regions in which another mirror's deny may name a copy.
func (s Service) regionsToRead(depth Depth, mirrors []config.Mirror) []string {
	if depth > CopiesOnly {
		mirrors = slices.Concat(mirrors, slices.DeleteFunc(slices.Clone(s.Configured), func(m config.Mirror) bool { return len(s.Denials.List(m.Deny)) == 0 }))
	}
	return config.Config{Mirrors: mirrors}.Regions()
}

// view starts a mirror's view with what its source and its regions show.
func (sn Snapshot) view(m config.Mirror, o offer, p peers) view {
	v := view{Mirror: m, offer: o, peers: p, hub: sn.hub, stack: sn.stack, siblings: sn.configured, claim: Claim(sn.stack, m), recalled: map[image.Ref]bool{}, doubted: map[image.Ref]bool{}}
	v.copies, v.disabled = sn.concerning(m, o), map[image.Ref]image.Copy{}
	v.partial = slices.ContainsFunc(m.Regions, sn.unread)
	v.sourceDisabled = v.disabledSources()
	// What the mirror's own copies and source explain is in no doubt, whatever else cannot be read.
	v.foreignDeny = slices.DeleteFunc(slices.Clone(sn.denials.List(m.Deny)), func(id string) bool {
		return len(sn.filedUnder(m.Regions, id)) > 0 || slices.ContainsFunc(o.images, func(w upstream) bool { return w.ID == id })
	})
	listed, _ := sn.denied.Widen(sn.denials.List(m.Deny))
	v.denials, v.controls = sn.denials, sn.controls
	denied := v.withSources(append(listed, v.named(control.Deny)...))
	_, doubt := sn.denied.Widen(v.foreignDeny)
	v.denyErr = cmp.Or(doubt, p.err, sn.controls.Err)
	if v.unsure = v.denyErr != nil; v.unsure {
		v.findings = append(v.findings, finding.FromError("deny", v.denyErr))
	}
	for _, c := range v.copies {
		notes := c.Notes(v.claim)
		// The note stands in for a disabled copy in a region that cannot be read.
		if c.State == image.Disabled || notes.Disabled && v.partial {
			denied = append(denied, c.ID)
		}
		if _, noted := v.disabled[c.Source]; c.State == image.Disabled && !noted {
			v.disabled[c.Source] = c
		}
		if notes.Recalled {
			v.recalled[c.Source] = true
		}
	}
	v.policy = release.Policy{Deny: denied, Soak: time.Duration(m.Soak), Expedited: v.withSources(v.named(control.Expedite)), Now: sn.now}.Resolved(func(id string) release.Release {
		for _, c := range sn.filedUnder(m.Regions, id) {
			if c.ID == id {
				return release.Of(c)
			}
		}
		return release.Release{Source: id}
	})
	// These are known to be sources, so they need no resolving.
	for ref := range v.sourceDisabled {
		v.policy.Deny = append(v.policy.Deny, ref.ID)
	}
	for ref := range p.disabled {
		v.policy.Deny = append(v.policy.Deny, ref.ID)
	}
	return v
}
