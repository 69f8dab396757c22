//go:build e2e

package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/amiferry/amiferry/shared/sim/cfn"
	"github.com/amiferry/amiferry/shared/sim/ec2sim"
	"github.com/amiferry/amiferry/shared/sim/ekssim"
	"github.com/amiferry/amiferry/shared/sim/groupsim"
	"github.com/amiferry/amiferry/shared/sim/karpentersim"
	"github.com/amiferry/amiferry/shared/sim/programs"
	"github.com/amiferry/amiferry/shared/sim/rigtest"
)

// groupAccess is what IAM is asked for a call about node groups.
func groupAccess(call groupsim.Call) cfn.Access {
	arn := "arn:aws:eks:" + home + ":" + call.Account
	switch {
	case call.Action == groupsim.Activities:
		return cfn.Access{Action: "autoscaling:" + call.Action, Resource: "*"}
	case call.Group == "":
		return cfn.Access{Action: "eks:" + call.Action, Resource: arn + ":cluster/" + call.Cluster}
	}
	return cfn.Access{Action: "eks:" + call.Action, Resource: arn + ":nodegroup/" + call.Cluster + "/" + call.Group + "/0a1b"}
}

// withNodeGroups puts EKS in front of the account's gateway. It shows no API server, and holds the functions to their roles.
func (s *stack) withNodeGroups() *groupsim.Sim {
	groups := groupsim.New(&karpentersim.AWS{EC2: s.ec2, Region: home})
	rest := ekssim.New(s.clock).Before(s)
	gateway := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		key, _, _ := ec2sim.Scope(r)
		if call := groupsim.Parse(r); call.Action == "" || call.Action == groupsim.DescribeCluster {
			rest.ServeHTTP(w, r)
			return
		} else if role, isFunction := s.roles[key]; isFunction {
			if allowed, _ := s.iam.Allows(role, groupAccess(call)); !allowed {
				s.t.Errorf("%s may not make the call %+v", key, call)
			}
		}
		groups.Answer(w, r)
	}))
	s.t.Cleanup(gateway.Close)
	s.endpoint = gateway.URL
	return groups
}

// TestNodeGroups takes a good release and then a bad one through two clusters, with no access to either's API server.
func TestNodeGroups(t *testing.T) {
	const bake = 20 * time.Second
	config := fmt.Sprintf(`region: eu-west-1
clusters:
- {name: staging, kind: eks, eksCluster: staging, mode: follow}
- {name: prod, kind: eks, eksCluster: prod, mode: follow, after: [staging], bake: %s}
- {name: watched, kind: eks, eksCluster: watched}
`, bake)
	const first, good, bad = "1.34.1-20260801", "1.34.8-20260808", "1.34.15-20260815"
	s := newAccount(t, startMoto(t))
	eks := s.withNodeGroups()
	template := synth(t, config)[0]
	s.moto.createState(t, "amiferry", template)
	s.run("amiferry", template)
	programs.Must(t, os.WriteFile(filepath.Join(s.dir, "amiferry.yaml"), []byte(config), 0o600))
	for _, access := range []cfn.Access{groupAccess(groupsim.Call{Action: groupsim.UpdateVersion, Account: ec2sim.Account, Cluster: "watched", Group: "a"}), {Action: "ec2:RunInstances", Resource: "*"}} {
		if allowed, _ := s.iam.Allows(s.roles["reconcile"], access); allowed {
			t.Errorf("the function may do %+v", access)
		}
	}

	eks.Release("al2023@v20260801")
	cluster := func(name string) *groupsim.Cluster {
		c := eks.Add(groupsim.Cluster{Name: name, Fate: func(_, release string) groupsim.Fate {
			return map[string]groupsim.Fate{bad: groupsim.NeverJoins}[release]
		}})
		c.Add(groupsim.Group{Name: "big", Release: first, Nodes: 4})
		c.Add(groupsim.Group{Name: "small", Release: first, Nodes: 1})
		return c
	}
	staging, prod, watched := cluster("staging"), cluster("prod"), cluster("watched")
	for _, name := range []string{"staging", "prod"} {
		s.cli(0, "adopt", "nodegroup/big", "nodegroup/small", "--cluster", name)
	}
	sweep := func(want ...string) {
		t.Helper()
		s.clock.Advance(eks.FailTime)
		s.sweep()
		rigtest.Equal(t, "staging's small and big group, and then prod's", []string{
			staging.Group("small").Heading(), staging.Group("big").Heading(), prod.Group("small").Heading(), prod.Group("big").Heading(),
		}, want)
	}

	eks.Release("al2023@v20260808")
	sweep(good, first, first, first)
	sweep(good, good, first, first)
	time.Sleep(bake)                                                   // the functions go by the real clock
	for i := 0; i < 2 && prod.Group("small").Heading() == first; i++ { // prod may be swept before staging
		s.sweep()
	}
	sweep(good, good, good, good)

	eks.Release("al2023@v20260815")
	sweep(bad, good, good, good)
	sweep(good, good, good, good)
	sweep(good, good, good, good)
	wantText(t, s.cli(2, "plan"), "NodeCreationFailure")
	var updates []int
	for _, c := range []*groupsim.Cluster{staging, prod, watched} {
		updates = append(updates, len(c.Group("small").Updates)+len(c.Group("big").Updates))
	}
	rigtest.Equal(t, "updates", updates, []int{3, 2, 0})
	s.notifications()
	s.wantQuiet()
}
