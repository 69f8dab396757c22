// Package copies makes exactly one copy of an image for each destination and
// key, however many callers ask at once. It never waits: callers ask again.
// Which images deserve a copy is left to them.
package copies

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/amiferry/amiferry/shared/client/awsconfig"
	"github.com/amiferry/amiferry/shared/client/clock"
	"github.com/amiferry/amiferry/shared/client/cloud"
	"github.com/amiferry/amiferry/shared/client/ledger"
	"github.com/amiferry/amiferry/shared/client/parallel"
	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/image"
)

// Service starts and follows the copies of one account.
type Service struct {
	account cloud.Account
	records ledger.Table[Record]
	clock   clock.Clock

	settings      config.Copies
	allowedOwners []string
	// regions are searched for a copy that can stand in for a source that has gone.
	regions []string
	// round, if set, holds the listings that its calls share.
	round *round
}

// New makes a Service. It sends nothing yet.
func New(account cloud.Account, store ledger.Store, c clock.Clock, cfg config.Config) *Service {
	return &Service{account: account, records: Records(store), clock: c, settings: cfg.Copies, allowedOwners: cfg.AllowedOwners, regions: cfg.Regions()}
}

// Member is the id of the Service's account, or "" for the hub.
func (s *Service) Member() string { return s.account.Member }

// Request asks for copies of one image.
type Request struct {
	Source  image.Ref
	Regions []string
	Claim   image.Claim
	// Announce leaves word for the copy function to notify the claimant of the end.
	Announce bool
	// Retry grants new attempts to a copy that has run out of them.
	Retry  bool
	DryRun bool
	// Separate asks for a copy even where the source could serve, since amiferry shares only its own copies.
	Separate bool

	// Image and Listings spare look-ups that the caller has already made.
	Image    *image.Image
	Listings map[string]Listing
}

// State is how far a copy is.
type State string

// The states of a copy.
const (
	Planned   State = "planned"
	Pending   State = "pending"
	Available State = "available"
	Failed    State = "failed"
)

// Result is the state of one copy.
type Result struct {
	Source image.Ref `json:"-"`
	// Account is set for a member.
	Account string `json:"account,omitempty"`
	Region  string `json:"region"`
	Key     string `json:"-"`
	// ImageID is empty until EC2 has named the copy.
	ImageID string `json:"imageId,omitempty"`
	State   State  `json:"state"`
	Reused  bool   `json:"reused"`
	// Err says why a copy failed, or why a pending one has not started.
	Err error `json:"-"`
	// For is the claim that asked.
	For image.Claim `json:"-"`
	// Claimed is set if this call added the caller's claim to an existing copy.
	Claimed   bool     `json:"-"`
	Snapshots []string `json:"-"`
	// Encrypted is what EC2 made of the copy, whatever Key asked for.
	Encrypted bool `json:"-"`
}

// Ensure takes each region's copy one step further, and returns the results in
// the order of the regions. One region's failure does not touch the others.
func (s *Service) Ensure(ctx context.Context, req Request) []Result {
	origin := parallel.Once(func() (origin, error) { return s.findOrigin(ctx, req) })
	return parallel.Map(req.Regions, func(region string) Result {
		route := Route{Source: req.Source, Region: region, Key: s.account.Key(region)}
		return attempt{Service: s, req: req, origin: origin, route: route}.advance(ctx)
	})
}

// Route is the route that the result is for.
func (r Result) Route() Route { return Route{Source: r.Source, Region: r.Region, Key: r.Key} }

// Object names the copy in findings.
func (r Result) Object() string { return "copy/" + r.Region + "/" + r.Source.ID }

// Finding states a result. An available copy is news only if fresh.
func (r Result) Finding(fresh bool) finding.Finding {
	f := finding.Finding{Object: r.Object()}
	switch {
	case r.Err != nil:
		f = finding.FromError(r.Object(), r.Err)
	case r.State == Planned:
		f.Reason, f.State, f.Message = finding.CopyPlanned, finding.Planned, fmt.Sprintf("Would copy %s to %s.", r.Source, r.Region)
	case r.State == Pending:
		f.Reason, f.State, f.Message = finding.CopyPending, finding.Waiting, fmt.Sprintf("EC2 is copying %s to %s.", r.Source, r.Region)
	case r.ImageID == r.Source.ID:
		f.Reason, f.State, f.Message = finding.CopyReady, finding.OK, fmt.Sprintf("%s is this account's own, and is in %s already. It needs no copy.", r.ImageID, r.Region)
	default:
		f.Reason, f.State, f.Message = finding.CopyReady, finding.OK, fmt.Sprintf("The copy of %s is available in %s as %s.", r.Source, r.Region, r.ImageID)
		if r.Encrypted && r.Key == image.KeyNone {
			f.Message += " EC2 encrypted it, since its source is encrypted or the account encrypts by default."
		}
	}
	if fresh && f.State == finding.OK {
		f.State = finding.Changed
	}
	if r.ImageID != "" {
		f.From, f.To = r.Source.ID, r.ImageID
	}
	f.Account = r.Account
	return f
}

// News is Finding for a caller to whom a copy is fresh if it made or claimed it.
func (r Result) News() finding.Finding { return r.Finding(!r.Reused || r.Claimed) }

// Progress says how far a copy is, from 0 to 1. It is negative if EC2 does not say.
func (s *Service) Progress(ctx context.Context, r Result) float64 {
	if len(r.Snapshots) == 0 {
		return -1
	}
	snapshots, _ := s.account.OwnSnapshots(ctx, r.Region, cloud.Filter{Name: "snapshot-id", Values: r.Snapshots[:1]})
	for _, snapshot := range snapshots {
		if percent, err := strconv.Atoi(strings.TrimSuffix(snapshot.Progress, "%")); err == nil {
			return float64(percent) / 100
		}
	}
	return -1
}

// Claim marks a copy as used, unless it is so already.
func (s *Service) Claim(ctx context.Context, c image.Copy, claim image.Claim) (added bool, err error) {
	tags := c.ClaimTags(claim)
	if len(tags) == 0 {
		return false, nil
	}
	err = s.account.Tag(ctx, c.Region, tags, c.ID)
	switch {
	case awsconfig.HasCode(err, "TagLimitExceeded"):
		err = finding.Problemf(finding.CopyFailed, "Remove one of the image's other tags.", "the copy has no room for a claim: %w", err)
	case awsconfig.HasCode(err, "InvalidAMIID.NotFound", "InvalidAMIID.Unavailable"):
		// EC2's calls do not all learn of a new or deleted image at once.
		err = finding.Transientf(finding.CopyPending, "%w", err)
	}
	return err == nil, err
}

// Field is one value of a manual request, with the name that the person knows
// it by: a flag, or a key of the payload.
type Field struct {
	Name   string
	Values []string
}

// ManualRequest checks what a person typed, and names every field that is wrong.
func ManualRequest(id, from, to Field) (Request, error) {
	var errs []error
	read := func(f Field, parse func(string) (string, error), example string) (values []string) {
		for _, raw := range f.Values {
			value, err := parse(raw)
			if raw == "" {
				err = fmt.Errorf("missing; give a value such as %s", example)
			}
			if err != nil {
				errs = append(errs, fmt.Errorf("%s: %w", f.Name, err))
			}
			if !slices.Contains(values, value) {
				values = append(values, value)
			}
		}
		return values
	}
	req := Request{Claim: image.ManualClaim, Retry: true}
	req.Source.ID = read(id, image.ParseID, "ami-0c4afb3332ab4602d")[0]
	req.Source.Region = read(from, image.ParseRegion, "us-east-1")[0]
	req.Regions = read(to, image.ParseRegion, "eu-west-1")
	return req, errors.Join(errs...)
}

// MarshalJSON adds the error's text and reason, for the copy function's answer.
func (r Result) MarshalJSON() ([]byte, error) {
	type plain Result
	out := struct {
		plain
		SourceID string         `json:"sourceImageId"`
		Error    string         `json:"error,omitempty"`
		Reason   finding.Reason `json:"reason,omitempty"`
		Next     string         `json:"next,omitempty"`
	}{plain: plain(r), SourceID: r.Source.ID}
	if r.Err != nil {
		f := r.Finding(false)
		out.Reason, out.Next = f.Reason, f.Next
		if r.State == Failed {
			out.Error = f.Message
		}
	}
	return json.Marshal(out)
}
