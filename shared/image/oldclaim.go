package image

import (
	"slices"
	"strings"
)

// The first release's mirrors wrote a claim that names no stack. The second wrote it beside
// each Stack.Claim, and the stack has no right to remove either. Only this file tells the two apart.

// Old reports whether a claim is a mirror's that names no stack.
func (c Claim) Old() bool {
	_, isMirror := c.Mirror()
	return isMirror && c == c.Plain()
}

// Holders lists the copy's users, sorted. An old claim counts only until a stack adds its own claim for that mirror.
func (c Copy) Holders() (holders []Claim) {
	for _, claim := range c.Claims() {
		if len(c.answers(claim)) == 0 {
			holders = append(holders, claim.Holder())
		}
	}
	return slices.Compact(holders)
}

// HeldBy reports whether Holders has a user. Every mirror asks it of every copy, so it builds no list.
func (c Copy) HeldBy(holder Claim) bool {
	for key := range c.Tags {
		if claim := Claim(key); strings.HasPrefix(key, ClaimPrefix) && claim.Holder() == holder && len(c.answers(claim)) == 0 {
			return true
		}
	}
	return false
}

// HoldersAfter is Holders once some mirrors have written their claims.
func (c Copy) HoldersAfter(heirs ...Claim) []Claim {
	holders := c.Holders()
	for _, heir := range heirs {
		holders = append(slices.DeleteFunc(holders, func(user Claim) bool { return user == heir.Plain() }), heir.Holder())
	}
	return holders
}

// answers lists the claims that add a stack to an old one.
func (c Copy) answers(old Claim) []Claim {
	return slices.DeleteFunc(c.Claims(), func(other Claim) bool { return other == old || other.Plain() != old })
}

// HasOldClaim reports whether the first release claimed the copy for a mirror of a claim's name.
func (c Copy) HasOldClaim(claim Claim) bool {
	if claim == claim.Plain() || !c.Claimed(claim.Plain()) {
		return false
	}
	answers := c.answers(claim.Plain())
	return len(answers) == 0 || slices.ContainsFunc(answers, func(other Claim) bool { return c.Notes(other).Inherited })
}

// FirstNotes is the value with which a claim is added to the copy.
func (c Copy) FirstNotes(claim Claim) Notes { return Notes{Inherited: c.HasOldClaim(claim)} }
