package doctor

import (
	"context"
	"encoding/json"
	"slices"
	"strconv"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/arn"
	"github.com/aws/aws-sdk-go-v2/service/eventbridge"
	"github.com/aws/aws-sdk-go-v2/service/eventbridge/types"

	"github.com/amiferry/amiferry/shared/client/awsconfig"
	"github.com/amiferry/amiferry/shared/client/event"
	"github.com/amiferry/amiferry/shared/finding"
)

type ruleAPI interface {
	ListRuleNamesByTarget(context.Context, *eventbridge.ListRuleNamesByTargetInput, ...func(*eventbridge.Options)) (*eventbridge.ListRuleNamesByTargetOutput, error)
	DescribeRule(context.Context, *eventbridge.DescribeRuleInput, ...func(*eventbridge.Options)) (*eventbridge.DescribeRuleOutput, error)
}

type rule struct {
	name, pattern string
	// bus is "" for the default one.
	bus   string
	state types.RuleState
}

// carriesDrill is true of the rule for failed DescribeImages calls.
func (r rule) carriesDrill() bool {
	return strings.Contains(r.pattern, strconv.Quote(event.CallDescribeImages))
}

func (r rule) command(verb string, flags ...string) string {
	if r.bus != "" {
		flags = append(flags, "--event-bus-name", r.bus)
	}
	return finding.Command(append([]string{"aws", "events", verb, "--name", r.name}, flags...)...)
}

// ruleCheck is what the drill found of one region's rules.
type ruleCheck struct {
	rules    []rule
	findings []finding.Finding
	// blocked says that the drill's event cannot pass, so waiting for it is no use.
	blocked bool
}

func (d Doctor) homeRules(ctx context.Context, triage arn.ARN, bus string) ruleCheck {
	rules, err := d.rulesTo(ctx, triage.Region, bus, triage.String())
	if err != nil {
		return ruleCheck{findings: failed(link(triage.Region, "rules"), err)}
	}
	return checkRules(triage.Region, rules)
}

// forwardingRules knows amiferry's rules from others to the same bus by their twins at home.
func (d Doctor) forwardingRules(ctx context.Context, region string, triage arn.ARN, home []rule) ruleCheck {
	if home == nil { // they could not be read, and a finding says so
		return ruleCheck{}
	}
	bus := triage
	bus.Service, bus.Resource = "events", "event-bus/default"
	rules, err := d.rulesTo(ctx, region, "", bus.String())
	if err != nil {
		return ruleCheck{findings: failed(link(region, "rules"), err)}
	}
	return checkRules(region, slices.DeleteFunc(rules, func(r rule) bool {
		return r.pattern == "" || !slices.ContainsFunc(home, func(twin rule) bool { return twin.pattern == r.pattern })
	}))
}

// checkRules also covers the rules that the drill's own event does not pass.
func checkRules(region string, rules []rule) ruleCheck {
	const withReads = types.RuleStateEnabledWithAllCloudtrailManagementEvents
	const untried = " The later links were not tried."
	c := ruleCheck{rules: rules}
	c.blocked = !slices.ContainsFunc(rules, func(r rule) bool { return r.carriesDrill() && r.state == withReads })
	for _, r := range rules {
		switch object := link(region, "rule/"+r.name); {
		case r.carriesDrill() && c.blocked:
			// enable-rule has no way to ask for this state.
			next := r.command("put-rule", "--state", string(withReads), "--event-pattern", r.pattern, "--region", region)
			c.findings = append(c.findings, broken(object, next, "The rule is %s, so no failed DescribeImages call passes it."+untried, r.state)...)
		case r.state == types.RuleStateDisabled:
			next := r.command("enable-rule", "--region", region)
			c.findings = append(c.findings, broken(object, next, "The rule is %s, so its events never reach triage.", r.state)...)
		}
	}
	switch {
	case !slices.ContainsFunc(rules, rule.carriesDrill):
		c.findings = append(c.findings, broken(link(region, "rules"), "Run cdk deploy --all. If that changes nothing, cdk drift shows what was removed by hand.",
			"No rule passes failed DescribeImages calls on to triage."+untried)...)
	case len(c.findings) == 0:
		c.findings = passed(link(region, "rules"), "The %d rules that lead to triage are enabled.", len(rules))
	}
	return c
}

// rulesTo reads the rules that have a target, on a bus or on the region's default one.
func (d Doctor) rulesTo(ctx context.Context, region, bus, target string) (rules []rule, err error) {
	var busName *string
	if bus != "" {
		busName = &bus
	}
	in := func(o *eventbridge.Options) { o.Region = region }
	for input := (eventbridge.ListRuleNamesByTargetInput{TargetArn: &target, EventBusName: busName}); ; {
		page, err := d.Rules.ListRuleNamesByTarget(ctx, &input, in)
		if err != nil {
			return nil, awsconfig.Explain("list the rules in "+region, err)
		}
		for _, name := range page.RuleNames {
			out, err := d.Rules.DescribeRule(ctx, &eventbridge.DescribeRuleInput{Name: &name, EventBusName: busName}, in)
			if err != nil {
				return nil, awsconfig.Explain("read rule "+name, err)
			}
			rules = append(rules, rule{name: name, bus: bus, pattern: canonical(aws.ToString(out.EventPattern)), state: out.State})
		}
		if aws.ToString(page.NextToken) == "" {
			return rules, nil
		}
		input.NextToken = page.NextToken
	}
}

// canonical spells equal patterns alike. A schedule has none.
func canonical(pattern string) string {
	var value any
	if json.Unmarshal([]byte(pattern), &value) != nil {
		return pattern
	}
	text, _ := json.Marshal(value) // it was JSON a moment ago
	return string(text)
}
