package image

import (
	"crypto/sha256"
	"encoding/base32"
	"slices"
	"strings"
)

// Claim is the key of a tag that says who uses a copy.
type Claim string

// ClaimPrefix starts every claim.
const ClaimPrefix = TagPrefix + "for:"

// ManualClaim marks a copy that a person asked for. It is never pruned.
const ManualClaim Claim = ClaimPrefix + "manual"

// EC2's limits on tags.
const (
	maxTags      = 50
	maxKeyLength = 128
)

// MirrorClaim starts the claims of every stack's mirror of that name. Stack.Claim says whose mirror it is.
func MirrorClaim(name string) Claim { return Claim(ClaimPrefix + "mirror:" + name) }

// ClusterClaim is the claim of the cluster with this infrastructure id.
func ClusterClaim(infraID string) Claim { return Claim(ClaimPrefix + "cluster:" + infraID) }

// Stack is one deployment of amiferry, of which an account may have several.
type Stack struct{ Name, Region string }

// Claim is the claim of one of the stack's mirrors while it follows a source:
// amiferry:for:mirror:NAME@STACK:REGION:DIGEST. If that is too long for a key,
// a digest stands for the stack too.
func (s Stack) Claim(mirror, source string) Claim {
	const digestLength = 8
	plain, stack, length := MirrorClaim(mirror), s.Name+":"+s.Region, digestLength
	if room := maxKeyLength - len(plain) - len("@:"); len(stack)+length > room {
		length = min(length, room/2)
		stack = digest(stack, length)
	}
	return plain + Claim("@"+stack+":"+digest(source, length))
}

// Owns reports whether a claim is that of one of the stack's mirrors.
func (s Stack) Owns(c Claim) bool {
	name, _ := c.Mirror()
	return c.Holder() == s.Claim(name, "").Holder()
}

// SharedTag takes the place of TagShared on a copy that another stack also uses.
func (s Stack) SharedTag() string { return TagShared + ":" + digest(s.Name+":"+s.Region, 8) }

func digest(text string, length int) string {
	sum := sha256.Sum256([]byte(text))
	return strings.ToLower(base32.StdEncoding.EncodeToString(sum[:]))[:max(1, length)]
}

// Plain is the claim without its stack and source.
func (c Claim) Plain() Claim {
	plain, _, _ := strings.Cut(string(c), "@")
	return Claim(plain)
}

// Scoped reports whether a claim is one that Stack.Claim made.
func (c Claim) Scoped() bool { return c != c.Plain() }

// Holder is the same for all claims of one mirror of one stack, whatever their source.
func (c Claim) Holder() Claim {
	if end := strings.LastIndex(string(c), ":"); end > len(c.Plain()) {
		return c[:end+1]
	}
	return c
}

// Stack returns the stack that a mirror's claim names, unless it names none or only by a digest.
func (c Claim) Stack() (Stack, bool) {
	_, scope, _ := strings.Cut(string(c.Holder()), "@")
	name, region, named := strings.Cut(strings.TrimSuffix(scope, ":"), ":")
	return Stack{Name: name, Region: region}, named
}

// Renames reports whether two claims are of one stack and source, and differ in the mirror's name.
func (c Claim) Renames(other Claim) bool {
	_, scope, scoped := strings.Cut(string(c), "@")
	return scoped && c != other && strings.HasSuffix(string(other), "@"+scope)
}

// InPlace is the claim on a copy that is itself the claimant's source. A mirror's has
// another digest, or the mirror would take the copy's own source for one of its releases.
func (c Claim) InPlace() Claim {
	holder := c.Holder()
	if holder == c {
		return c
	}
	return holder + Claim(digest(string(c)+" in place", len(c)-len(holder)))
}

// Mirror returns the mirror's name, if c is a mirror's claim.
func (c Claim) Mirror() (string, bool) {
	return strings.CutPrefix(string(c.Plain()), string(MirrorClaim("")))
}

// User names the claimant for people: "manual", "mirror scos".
func (c Claim) User() string {
	return strings.Replace(strings.TrimPrefix(string(c.Plain()), ClaimPrefix), ":", " ", 1)
}

// Whose is User with the stack, if the claim names one: "mirror scos of stack amiferry in eu-west-1".
func (c Claim) Whose() string {
	_, scope, scoped := strings.Cut(string(c.Holder()), "@")
	if !scoped {
		return c.User()
	}
	return c.User() + " of stack " + strings.Replace(strings.TrimRight(scope, ":"), ":", " in ", 1)
}

// Notes is the value of a claim: what its mirror must remember of the copy.
type Notes struct {
	// Inherited says that an old claim was there first, so it may also be another stack's.
	Inherited bool
	// Recalled says that upstream took the release back.
	Recalled bool
	// Disabled says that another copy of the release is disabled.
	Disabled bool
	// SourceDisabled says that the source, an image of the account's own, was disabled when last seen.
	SourceDisabled bool
	// OwnStack says that a deployed stack or the config set the claim's region, and not a laptop's AWS_REGION.
	OwnStack bool
}

func (n Notes) String() string {
	var words []string
	for word, set := range map[string]bool{
		"inherited": n.Inherited, "recalled": n.Recalled, "disabled": n.Disabled, "source-disabled": n.SourceDisabled, "own-stack": n.OwnStack,
	} {
		if set {
			words = append(words, word)
		}
	}
	if len(words) == 0 {
		return "true"
	}
	slices.Sort(words)
	return strings.Join(words, " ")
}

// Notes reads the value of a claim.
func (c Copy) Notes(claim Claim) Notes {
	words := strings.Fields(c.Tags[string(claim)])
	return Notes{
		Inherited: slices.Contains(words, "inherited"), Recalled: slices.Contains(words, "recalled"), OwnStack: slices.Contains(words, "own-stack"),
		Disabled: slices.Contains(words, "disabled"), SourceDisabled: slices.Contains(words, "source-disabled"),
	}
}

// Claims lists the copy's claims, sorted.
func (c Copy) Claims() []Claim {
	var claims []Claim
	for key := range c.Tags {
		if strings.HasPrefix(key, ClaimPrefix) {
			claims = append(claims, Claim(key))
		}
	}
	slices.Sort(claims)
	return claims
}

// Claimed reports whether the copy carries this claim.
func (c Copy) Claimed(claim Claim) bool {
	_, ok := c.Tags[string(claim)]
	return ok
}

// HasRoom reports whether the copy can take another tag. The last is left for ManualClaim, which keeps the copy for every further user.
func (c Copy) HasRoom() bool { return len(c.Tags) < maxTags-1 }

// MissingClaim returns the claim to add so that the copy is kept for a user.
func (c Copy) MissingClaim(claim Claim) (Claim, bool) {
	if !c.Claimed(claim) && !c.HasRoom() {
		claim = ManualClaim
	}
	return claim, !c.Claimed(claim)
}

// ClaimTags returns the tags, if any, to add so that the copy is kept for a user.
func (c Copy) ClaimTags(claim Claim) map[string]string {
	claim, missing := c.MissingClaim(claim)
	if !missing {
		return nil
	}
	return map[string]string{string(claim): c.FirstNotes(claim).String()}
}
