package copies

import (
	"context"
	"sync"
	"time"

	"github.com/amiferry/amiferry/shared/client/parallel"
	"github.com/amiferry/amiferry/shared/image"
)

// Listing is the copies in a region at one moment.
type Listing struct {
	AsOf   time.Time
	Copies []image.Copy
}

// round holds one look-up for each region.
type round struct {
	mu       sync.Mutex
	listings map[string]func() (Listing, error)
}

// Round returns a Service that lists each region at most once. It never sees a
// copy finish, so it serves one pass over a caller's requests.
func (s *Service) Round() *Service {
	once := *s
	once.round = &round{listings: map[string]func() (Listing, error){}}
	return &once
}

func (r *round) share(region string, lookUp func() (Listing, error)) func() (Listing, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.listings[region] == nil {
		r.listings[region] = parallel.OnceValues(lookUp)
	}
	return r.listings[region]
}

// list looks a region up, unless it is among those that are known.
func (s *Service) list(ctx context.Context, region string, known map[string]Listing) (Listing, error) {
	if listing, ok := known[region]; ok {
		return listing, nil
	}
	lookUp := func() (Listing, error) {
		asOf := s.clock.Now()
		found, err := s.account.Copies(ctx, region)
		return Listing{AsOf: asOf, Copies: found}, err
	}
	if s.round != nil {
		lookUp = s.round.share(region, lookUp)
	}
	return lookUp()
}
