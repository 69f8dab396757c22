package copies

import (
	"encoding/json"
	"fmt"

	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/image"
)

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
	// Err says why a copy failed, why a pending one has not started, or why an available one lacks a tag.
	Err error `json:"-"`
	// For is the claim that asked.
	For image.Claim `json:"-"`
	// Claimed is set if this call added the caller's claim to an existing copy.
	Claimed   bool     `json:"-"`
	Snapshots []string `json:"-"`
	// Encrypted is what EC2 made of the copy, whatever Key asked for.
	Encrypted bool `json:"-"`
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

// News is Finding, with the state "changed" only if this call made or claimed the copy.
func (r Result) News() finding.Finding { return r.Finding(!r.Reused || r.Claimed) }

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
