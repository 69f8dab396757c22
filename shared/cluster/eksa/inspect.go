package eksa

import (
	"context"
	"net/http"
	"slices"
	"time"

	"github.com/amiferry/amiferry/shared/client/kube"
	"github.com/amiferry/amiferry/shared/finding"
)

// Inspect reports on every bare metal cluster of a management cluster: those
// that are stuck, and image URLs that have stopped answering. It only reads.
// imageServers may be nil.
func Inspect(ctx context.Context, c *kube.Client, imageServers *http.Client, now time.Time) ([]finding.Finding, error) {
	s, err := observeClusters(ctx, c)
	if err != nil {
		return nil, err
	}
	var urls []string
	troubled := false
	for _, l := range s.layouts() {
		troubled = troubled || l.failure() != "" || len(s.unsettled(l)) > 0
		for _, g := range l.groups {
			urls = append(urls, g.image)
		}
	}
	if troubled {
		if err := s.readHardware(ctx, c); err != nil {
			return nil, err
		}
	}
	answers := Prober{Web: imageServers}.Probe(ctx, urls)
	if err := ctx.Err(); err != nil { // every URL would look unreachable
		return nil, finding.Transientf(finding.ImageURLUnreachable, "ask the image servers: the run was stopped first: %w", err)
	}
	return s.sweep(answers, now), nil
}

func (s State) sweep(answers Answers, now time.Time) []finding.Finding {
	var found []finding.Finding
	for _, l := range s.layouts() {
		own, total := s.diagnose(l, now), 0
		for _, g := range l.groups {
			own = append(own, answers.inUse(g)...)
			total += s.size(g)
		}
		if !finding.Any(own, finding.Waiting, finding.Attention) {
			own = slices.Insert(own, 0, note(finding.OK, finding.BareMetalHealthy, l.id(), "", "reconciled, with %s", counted(total, "machine")))
		}
		found = appendNew(found, own...)
	}
	return append(found, s.bmcFindings(finding.Warning)...)
}
