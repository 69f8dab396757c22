package doctor

import (
	"context"
	"encoding/json"
	"slices"
	"time"

	"github.com/amiferry/amiferry/shared/app/template/rules"
	"github.com/amiferry/amiferry/shared/client/awsconfig"
	"github.com/amiferry/amiferry/shared/client/stack/env"
	"github.com/amiferry/amiferry/shared/finding"
)

// memberTimeout bounds all the checks of one member.
const memberTimeout = 30 * time.Second

func (d Doctor) hub() env.Hub {
	return env.Hub{Stack: d.Config.StackName, Account: d.Config.Hub, Region: d.home().Region}
}

// memberDoctor has a member's services, and only its part of the config.
type memberDoctor struct {
	Doctor
	hub env.Hub
	// forwarded are the rules of the members' template.
	forwarded []rules.Rule
}

func (d Doctor) in(id string) memberDoctor {
	m := memberDoctor{hub: d.hub(), forwarded: rules.For(d.Config)}
	settings := d.Access.AWS(id)
	settings.Region = m.hub.Region
	m.Doctor = d.with(settings)
	m.account, m.Config = id, d.Config.In(id)
	return m
}

// member gives one finding for a member that cannot be entered, since every other would repeat it.
func (m memberDoctor) member(ctx context.Context) []finding.Finding {
	ctx, cancel := context.WithTimeout(ctx, memberTimeout)
	defer cancel()
	object, how := "role/"+m.hub.MemberRole(env.CLI), "The CLI can assume its role."
	if profile := m.Config.Account(m.account).Profile; profile != "" {
		object, how = "profile/"+profile, "The profile is this account's."
	}
	if _, err := m.Access.AWS(m.account).Credentials.Retrieve(ctx); err != nil {
		findings := failed(object, awsconfig.Explain("enter account "+m.account, err))
		findings[0].Message += ". Its roles, rules, trails and keys were not checked"
		return finding.InAccount(m.account, findings)
	}
	regions := rules.Regions(m.Config, m.account)
	if slices.Contains(m.Config.Regions(), m.hub.Region) { // the stack with the roles also tells of a mirror's finished copies
		regions = append(regions, m.hub.Region)
	}
	forwarding := forEach(regions, func(ctx context.Context, region string) []finding.Finding { return m.memberRules(ctx, region).findings })
	return finding.InAccount(m.account, append(passed(object, "%s", how), runAll(ctx, slices.Concat([]check{m.roles}, forwarding, m.accountChecks()))...))
}

func (m memberDoctor) redeploy(where string) string {
	return "Deploy the members' template in account " + m.account + where + ". If that changes nothing, its drift shows what was changed by hand. This prints it:\namiferry member-template"
}

// memberRules compares the rules that lead to the hub's bus with the template's.
func (m memberDoctor) memberRules(ctx context.Context, region string) (c ruleCheck) {
	object, next := "rules/"+region, m.redeploy(", in "+region)
	found, err := m.rulesTo(ctx, region, "", m.hub.BusArn())
	if err != nil {
		return ruleCheck{findings: failed(object, err)}
	}
	if len(found) == 0 {
		return ruleCheck{blocked: true, findings: problem(object, finding.Attention, finding.MemberStackDiffers, next, "No rule forwards events to the hub, so only the sweep would notice a failed launch or a finished copy.")}
	}
	for _, want := range m.forwarded {
		name, fault := m.hub.MemberRule(want.Suffix), ""
		pattern, _ := json.Marshal(want.Pattern) // plain data
		switch i := slices.IndexFunc(found, func(r rule) bool { return r.name == name }); {
		case i < 0:
			fault = "is missing, or does not lead to the hub"
		case string(found[i].state) != want.State():
			fault = "is " + string(found[i].state) + ", and not " + want.State()
		case found[i].pattern != canonical(string(pattern)):
			fault = "has another pattern than the template's"
		default:
			continue
		}
		c.blocked = c.blocked || rule{pattern: string(pattern)}.carriesDrill()
		c.findings = append(c.findings, problem("rule/"+region+"/"+name, finding.Attention, finding.MemberStackDiffers, next, "The rule %s.", fault)...)
	}
	if len(c.findings) == 0 {
		c.findings = passed(object, "The %d rules that forward events to the hub match the template.", len(m.forwarded))
	}
	return c
}

// unread is a warning if the read was denied, which says nothing of what was to be read.
func unread(object string, err error, otherwise string) []finding.Finding {
	if !finding.Is(err, finding.AWSAccessDenied) {
		return failed(object, err)
	}
	return problem(object, finding.Warning, finding.NotChecked, "Allow that read, or in a member use a profile that has it.", "Not checked: %v. %s", err, otherwise)
}
