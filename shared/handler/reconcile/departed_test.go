package reconcile_test

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/sim/ec2sim"
	ft "github.com/amiferry/amiferry/shared/sim/rigtest"
)

const member = "333344445555"

// pager holds the last message on each incident that is open.
type pager struct {
	ft.World
	open map[string]finding.Finding
	// allClears has the words of each.
	allClears []string
}

func (p *pager) sweeps(n int) (open []string) {
	for range n {
		p.Pass(ft.Interval)
		for _, m := range p.TakeMessages() {
			for _, f := range m.Findings {
				if f.Reason == finding.Cleared {
					p.allClears = append(p.allClears, f.Message)
					delete(p.open, f.Key)
				} else if f.State == finding.Attention || f.State == finding.Warning {
					p.open[f.Key] = f
				}
			}
		}
	}
	return slices.Sorted(maps.Keys(p.open))
}

func TestWhatLeavesTheConfigGetsItsAllClear(t *testing.T) {
	const stays = `{name: stays, kind: kops, region: eu-west-1}`
	for name, config := range map[string]string{
		"a cluster":  `clusters: [{name: goes, kind: kops, region: eu-west-1}, ` + stays + `]`,
		"an account": `clusters: [` + stays + `, {name: goes, kind: kops, region: eu-west-1, account: "` + member + `"}]`,
		"a mirror":   `clusters: [` + stays + `], mirrors: [{name: goes, source: {owner: self, name: "none-*", region: us-east-1}, regions: [eu-west-1]}]`,
	} {
		t.Run(name, func(t *testing.T) {
			p := &pager{World: ft.New(t, "{%s}", config), open: map[string]finding.Finding{}}
			ft.Equal(t, "open incidents", len(p.sweeps(2)), 2)
			p.Configure("clusters: [%s]", stays)
			ft.Equal(t, "while a run with the earlier config may go on", len(p.sweeps(1)), 2)
			ft.Equal(t, "in the end", p.sweeps(6), []string{"cluster/stays/cluster/NoGroupsFound"})
			if len(p.allClears) != 1 || !strings.Contains(p.allClears[0], "left the config") {
				t.Errorf("the all-clears are %q", p.allClears)
			}
		})
	}
}

func TestAccessThatADepartedAccountLeftGetsNoAllClear(t *testing.T) {
	p := &pager{World: ft.New(t, `{copies: {encrypted: false}, mirrors: [{name: os, source: {owner: "999988887777", name: "os-*", region: us-east-1}, regions: [eu-west-1],
		accounts: [%q], shareWith: ["444455556666"]}]}`, member), open: map[string]finding.Finding{}}
	p.Release("os-1")
	p.sweeps(4)
	p.EC2.Fail("ModifyImageAttribute", "", -1, ec2sim.ErrDenied)
	p.Configure("accounts: [{id: %q}]", member)
	open := p.sweeps(2)
	if len(open) != 1 || !strings.HasSuffix(open[0], string(finding.AccessLeft)) {
		t.Fatalf("the open incidents are %q", open)
	}
	p.Configure("{}")
	ft.Equal(t, "once it has left", p.sweeps(7), open)
	ft.Equal(t, "all-clears", p.allClears, nil)
}
