package okd_test

import (
	"testing"

	"github.com/amiferry/amiferry/shared/app/fleet"
	"github.com/amiferry/amiferry/shared/cluster/okd"
	"github.com/amiferry/amiferry/shared/cluster/rollout"
	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/sim/capisim"
	"github.com/amiferry/amiferry/shared/sim/okdsim"
	"github.com/amiferry/amiferry/shared/sim/rigtest"
)

// wantFolded checks that the last run's three findings with a reason are read as one.
func (w *world) wantFolded(reason finding.Reason) finding.Related {
	w.t.Helper()
	groups := finding.Grouped(finding.Filter(w.last, func(f finding.Finding) bool { return f.Reason == reason }))
	if len(groups) != 1 || len(groups[0].Others) != 2 {
		w.t.Fatalf("%s is not one group of three: %+v", reason, w.last)
	}
	return groups[0].Related
}

func TestSetsThatAreBlockedAlikeAreFolded(t *testing.T) {
	w := ownWorld(t, okdsim.SpotReclaimed)
	for _, name := range []string{"b", "c"} {
		w.must(w.cluster.AddSet(t.Context(), okdsim.Set{Name: name, AMI: okd.AMI{ID: w.set().AMI().ID}, Replicas: 1}))
	}
	w.scale(1)
	w.visit(fleet.Visit{})
	related := w.wantFolded(finding.LaunchBlocked)
	rigtest.Equal(t, "the Machine", related.Machine, "a-00001")
	w.wantText("EC2 says of " + related.Instance + ":")
}

func TestRepairsWithATemplateEachAreFolded(t *testing.T) {
	w := newCAPIWorld(t)
	for _, name := range []string{"one", "two", "three"} {
		w.addLone(capisim.Set{Name: name})
	}
	w.visit(fleet.Visit{})
	rigtest.Equal(t, "the template", w.wantFolded(finding.ImageIDRequired).Template, w.template("one"))
}

func TestBrokenSetsOfAPausedClusterAreFolded(t *testing.T) {
	w := newWorld(t, okdsim.Options{})
	w.copied("now")
	w.addAMI(okd.AMI{ID: w.ids["now"]}, annotated("%s: 'true'", rollout.AnnotationIgnore))
	for _, name := range []string{"one", "two", "three"} {
		w.must(w.cluster.AddSet(t.Context(), okdsim.Set{Name: name, AMI: w.set().AMI(), Replicas: 1}))
	}
	w.scale(0)
	w.patch(okd.Infrastructures, "cluster", annotated("%s: 'true'", rollout.AnnotationIgnore))
	w.visit(fleet.Visit{})
	w.wantFolded(finding.ImageMissing)
}
