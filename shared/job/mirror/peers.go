package mirror

import (
	"context"
	"slices"

	"github.com/amiferry/amiferry/shared/client/parallel"
	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/image"
	"github.com/amiferry/amiferry/shared/job/copies"
	"github.com/amiferry/amiferry/shared/job/deny"
)

// listing is the copies in one place. Its fields are set once done is closed.
type listing struct {
	done   chan struct{}
	copies []image.Copy
	err    error
}

// list starts the pass's one look at a region of an account, unless another account has.
func (s *Sources) list(ctx context.Context, at deny.Place) *listing {
	l := &listing{done: make(chan struct{})}
	if s != nil {
		if earlier, started := s.listings.LoadOrStore(at.String(), l); started {
			return earlier.(*listing)
		}
	}
	go func() {
		defer close(l.done)
		l.copies, l.err = at.Account.Copies(ctx, at.Region)
	}()
	return l
}

// peers is what the accounts of a mirror know of disabled copies. It is zero for a mirror with one account.
type peers struct {
	// disabled gives one for each source.
	disabled map[image.Ref]disabledIn
	// recorded is the ledger's record, by place.
	recorded deny.Disabled
	// err says that a place is known neither from EC2 nor from the record.
	err error
}

// disabledIn is a disabled copy, and the id of its account.
type disabledIn struct {
	image.Ref
	account string
}

// readPeers shares the listings that the other accounts make in the same pass. For one that
// is slow or fails, and in a run that only copies or prunes, it goes by the record.
func (s Service) readPeers(ctx context.Context, depth Depth, m config.Mirror) peers {
	if len(m.Accounts) < 2 || len(m.Regions) == 0 {
		return peers{}
	}
	live := depth > CopiesOnly && s.Sources != nil
	look := func() (p peers) {
		var places []deny.Place
		for _, id := range m.Accounts {
			for _, region := range m.Regions {
				places = append(places, deny.Place{Account: s.AccountOf(id), Region: region})
			}
		}
		var listed deny.Disabled
		if live {
			listed = s.Sources.disabledAt(ctx, places)
		}
		recorded, err := s.Denials.Disabled(ctx)
		p = peers{disabled: map[image.Ref]disabledIn{}, recorded: recorded}
		for _, at := range slices.Backward(places) {
			disabled, read := listed[at.String()]
			if !read {
				disabled, p.err = recorded[at.String()], err
			}
			for _, d := range disabled {
				p.disabled[d.Source] = disabledIn{d.Copy, at.Account.Owner()}
			}
		}
		return p
	}
	if !live {
		return look()
	}
	first, _ := s.Sources.peers.LoadOrStore(m.Name, parallel.OnceValue(look))
	return first.(func() peers)()
}

// disabledAt has an entry for each place that answers in time.
func (s *Sources) disabledAt(ctx context.Context, places []deny.Place) deny.Disabled {
	var listings []*listing
	for _, at := range places {
		listings = append(listings, s.list(ctx, at))
	}
	wait, cancel := context.WithTimeout(ctx, deny.LookupTimeout)
	defer cancel()
	found := deny.Disabled{}
	for i, l := range listings {
		select {
		case <-l.done:
		case <-wait.Done():
		}
		select {
		case <-l.done:
			if l.err == nil {
				found[places[i].String()] = deny.DisabledAmong(l.copies)
			}
		default:
		}
	}
	return found
}

// unrecordedDisabled gives the account's regions whose disabled copies differ from the record.
func (v view) unrecordedDisabled(sn Snapshot) deny.Disabled {
	changed := deny.Disabled{}
	for _, name := range v.Regions {
		if r := sn.regions[name]; len(v.Accounts) > 1 && r.err == nil {
			if seen := deny.DisabledAmong(r.copies); !slices.Equal(seen, v.peers.recorded[r.place]) {
				changed[r.place] = seen
			}
		}
	}
	return changed
}

func (v *view) sayDisabledElsewhere(object string, source image.Ref) {
	d := v.peers.disabled[source]
	v.say(object, finding.OK, finding.CopyDisabled, "Use the credentials of account "+d.account+". "+copies.EnableAdvice(d.Ref),
		"The newest image, %s, counts as denied, since its copy %s in account %s is disabled.", source.ID, d.Ref, d.account)
}
