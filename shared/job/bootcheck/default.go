package bootcheck

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/image"
)

// Default is how a platform picks an instance type: the first of Candidates
// that runs the image's architecture and is offered in all of Zones.
type Default struct {
	Candidates, Zones []string
	Place             string
}

// withDefault gives a subject the type that its platform would pick, if one will do.
func (snap snapshot) withDefault(s Subject) Subject {
	arch := cmp.Or(snap.images[s.Image].image.Arch, image.X86)
	for _, name := range s.Default.Candidates {
		t := snap.types[name]
		lacks := func(zone string) bool { return !slices.Contains(t.Zones, zone) }
		if len(s.Types) == 0 && t.Arch() == arch && !slices.ContainsFunc(s.standardZones(s.Default.Zones), lacks) {
			s.Types = []Choice{{name, s.Default.Place}}
		}
	}
	return s
}

func (s Subject) lacksDefault() bool { return len(s.Types) == 0 && len(s.Default.Candidates) > 0 }

func noDefault(s Subject) finding.Finding {
	return finding.Finding{
		Object: s.Object, Reason: finding.InstanceTypeNotOffered, State: finding.Attention, Next: "Name an instance type.",
		Message: at(s.Default.Place, fmt.Sprintf("None of %s both runs the image's architecture and is offered in all of its zones.", strings.Join(s.Default.Candidates, ", "))),
	}
}
