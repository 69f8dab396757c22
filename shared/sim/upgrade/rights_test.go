package upgrade_test

import (
	"fmt"
	"net/http"
	"path"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/yaml"

	"github.com/amiferry/amiferry/shared/app/connect"
	"github.com/amiferry/amiferry/shared/app/fleet"
	"github.com/amiferry/amiferry/shared/client/kube"
	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/image"
	"github.com/amiferry/amiferry/shared/sim/kubesim"
	"github.com/amiferry/amiferry/shared/sim/okdsim"
	"github.com/amiferry/amiferry/shared/sim/programs"
	ft "github.com/amiferry/amiferry/shared/sim/rigtest"
	"github.com/amiferry/amiferry/shared/sim/upgrade"
)

// right is one verb on one resource. An empty namespace or name stands for all.
type right struct{ verb, group, plural, namespace, name string }

func (r right) within(granted []right) bool {
	return slices.ContainsFunc(granted, func(g right) bool {
		return g.verb == r.verb && g.group == r.group && g.plural == r.plural &&
			(g.namespace == "" || g.namespace == r.namespace) && (g.name == "" || g.name == r.name)
	})
}

// rightsIn reads the roles among the manifests that connect prints.
func rightsIn(t *testing.T, manifests string) (rights []right) {
	for document := range strings.SplitSeq(manifests, "---\n") {
		var role struct {
			Metadata struct{ Namespace string }
			Rules    []struct{ APIGroups, Resources, ResourceNames, Verbs []string }
		}
		ft.Must(t, yaml.Unmarshal([]byte(document), &role))
		for _, rule := range role.Rules {
			for _, verb := range rule.Verbs {
				// connect writes a rule for each resource.
				rights = append(rights, right{verb, rule.APIGroups[0], rule.Resources[0], role.Metadata.Namespace, strings.Join(rule.ResourceNames, ",")})
			}
		}
	}
	if len(rights) == 0 {
		t.Fatalf("no rights in:\n%s", manifests)
	}
	return rights
}

// rightsToday is what connect now grants to a cluster with some settings.
func rightsToday(t *testing.T, settings string) []right {
	cfg, err := config.Parse("amiferry.yaml", []byte(upgrade.ConfigWith(settings)))
	ft.Must(t, err)
	return rightsFor(t, cfg.Clusters[0])
}

func rightsFor(t *testing.T, c config.Cluster) []right {
	manifests, err := connect.Manifests(fleet.Rights(c))
	ft.Must(t, err)
	return rightsIn(t, string(manifests))
}

// rbac stands in for a cluster's. make upgrade has a real API server do it.
type rbac struct {
	granted []right

	mu sync.Mutex
	// denied holds the requests that it refused.
	denied []string
}

// takeWrites returns the refused requests and the writes since the last call.
func (u *rbac) takeWrites(api *kubesim.Server) (writes []string) {
	writes, u.denied = u.denied, nil
	for _, r := range api.TakeRequests() {
		if r.Writes() {
			writes = append(writes, r.Method+" "+path.Join(r.Plural, r.Name))
		}
	}
	return writes
}

func (u *rbac) authorize(r kubesim.Request) error {
	verb := strings.ToLower(r.Method)
	switch {
	case r.Manager != kube.Manager, r.Plural == "":
		return nil
	case r.Method == http.MethodPost:
		verb = "create"
	case r.Name == "":
		verb = "list"
	}
	// A request does not say its group or namespace, which the test of the manual compares.
	if slices.ContainsFunc(u.granted, func(g right) bool {
		return g.verb == verb && g.plural == r.Plural && (g.name == "" || g.name == r.Name)
	}) {
		return nil
	}
	u.mu.Lock()
	defer u.mu.Unlock()
	if r.Plural != "nodes" { // which the story expects to be told of
		u.denied = append(u.denied, "DENIED "+verb+" "+r.Plural)
	}
	return apierrors.NewForbidden(schema.GroupResource{Resource: r.Plural}, r.Name, fmt.Errorf("User %q cannot %s it", connect.User, verb)) //nolint:staticcheck // RBAC's own words
}

func TestTheChangelogListsEachNewRight(t *testing.T) {
	changelog := string(ft.Read(t, programs.Root(t), "docs", "changelog.md"))
	for _, release := range upgrade.Releases {
		for settings, manifests := range upgrade.LeftBy(t, release).RBAC {
			granted := rightsIn(t, manifests)
			for _, r := range rightsToday(t, settings) {
				if row := fmt.Sprintf("| `%s` %s |", r.verb, r.plural); !r.within(granted) && !strings.Contains(changelog, row) {
					t.Errorf("with %s, %s did not grant %+v, and docs/changelog.md lacks the row %s", settings, release, r, row)
				}
			}
		}
	}
}

func TestACanaryWithTheOldRightsAsksForConnect(t *testing.T) {
	left := upgrade.LeftBy(t, upgrade.First)
	u := restore(t, left)
	ft.Equal(t, "faults", upgrade.Play(u, upgrade.CarryOn(u, upgrade.First, false)...), nil)
	u.granted = rightsIn(t, left.RBAC[upgrade.Defaults])
	next, err := okdsim.Publish(u.EC2, okdsim.Stream("10.0.20251103-0"))
	ft.Must(t, err)
	ft.Must(t, u.prod.SetStream(t.Context(), next.JSON))
	u.Tick()
	u.Clock.Advance(u.EC2.CopyTime)
	sweepFor := func(d time.Duration) upgrade.Effects {
		for range d / ft.Interval {
			u.Sweep()
		}
		return u.Take()
	}

	// That is longer than all the tries of a canary take.
	refused := sweepFor(3 * time.Hour)
	told := slices.DeleteFunc(slices.Concat(refused.Messages...), func(f finding.Finding) bool { return f.Kind() != "canary" })
	ft.Equal(t, "writes", refused.Cluster, nil)
	ft.Equal(t, "told of the two architectures' canaries", ft.Gist(told), []string{"attention ClusterForbidden", "attention ClusterForbidden"})
	ft.Says(t, told, "attention ClusterForbidden", "amiferry connect")
	ft.Says(t, u.Tick(), "attention ClusterForbidden", "amiferry connect")
	if set, err := u.prod.Set(t.Context(), "worker"); err != nil || u.CopyOf(next.Source(image.X86), ft.Home).ID == set.AMI().ID {
		t.Errorf("worker moved with no canary, or: %v", err)
	}

	u.Connect()
	granted := sweepFor(30 * time.Minute).Cluster
	if !slices.Contains(granted, "POST machines") || slices.ContainsFunc(granted, func(r string) bool { return strings.HasPrefix(r, "DENIED") }) {
		t.Errorf("after connect: %q", granted)
	}
}
