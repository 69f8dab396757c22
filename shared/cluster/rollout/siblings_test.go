package rollout

import (
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/image"
)

var armR4 = Release{Line: "os", Version: "r4", Arch: image.Arm}

func (s *scene) siblingGaveUp(stage Stage, r Release) {
	s.in.Siblings.Rejections = append(s.in.Siblings.Rejections, Rejection{Release: r, Standing: Standing{Stage: stage}, Name: "b"})
}

func TestSiblings(t *testing.T) {
	r4, gpu := plain("r4"), Release{Line: "os", Version: "r4", Arch: image.X86, Variant: "nvidia"}
	failed, rolledBack := writes("r3").past(Failed, finding.ImageFailed), writes("r3").past(RolledBack, finding.RolledBack)
	table{
		"one failed":               {func(s *scene) { s.siblingGaveUp(Failed, r4) }, failed},
		"which nobody may skip":    {func(s *scene) { s.siblingGaveUp(Failed, r4); s.in.SkipGates = true }, failed},
		"on another variant":       {func(s *scene) { s.siblingGaveUp(Failed, gpu) }, failed},
		"on another architecture":  {func(s *scene) { s.siblingGaveUp(Failed, armR4) }, writes("r4")},
		"on one of two":            {func(s *scene) { s.siblingGaveUp(Failed, armR4); s.offers["r4"].Releases = []Release{r4, armR4} }, failed},
		"which nodes disprove":     {func(s *scene) { s.siblingGaveUp(Failed, r4); s.in.Siblings.Disproved = []Release{r4} }, writes("r4")},
		"of another variant":       {func(s *scene) { s.siblingGaveUp(Failed, r4); s.in.Siblings.Disproved = []Release{gpu} }, failed},
		"it was recalled for them": {func(s *scene) { s.siblingGaveUp(Denied, r4) }, writes("r3").past(Denied, finding.ImageDenied)},
		"for another architecture": {func(s *scene) { s.siblingGaveUp(Denied, armR4) }, writes("r4")},
		"one was rolled back":      {func(s *scene) { s.siblingGaveUp(RolledBack, armR4) }, rolledBack},
		"which no node disproves":  {func(s *scene) { s.siblingGaveUp(RolledBack, r4); s.in.Siblings.Disproved = []Release{r4} }, rolledBack},
		"they could not be read":   {func(s *scene) { s.in.Siblings.Unread, s.in.SkipGates = finding.ClusterUnreachable, true }, waits(Unread, finding.ClusterUnreachable)},
	}.run(t)
}

func TestASiblingsFailureIsReportedForItsArchitectureAlone(t *testing.T) {
	s, stages := newScene(), Stages{}
	s.offers["r4"].Releases = []Release{plain("r4"), armR4}
	s.siblingGaveUp(Failed, armR4)
	stages.Decided(s.decide())
	if diff := cmp.Diff([]Stage{"", Failed}, []Stage{stages[plain("r4")].Stage, stages[armR4].Stage}); diff != "" {
		t.Errorf("x86_64 and arm64 (-want +got):\n%s", diff)
	}
}
