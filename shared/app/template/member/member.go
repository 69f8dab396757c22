// Package member writes the one CloudFormation template that every member of an
// organization deploys: the roles that the hub assumes, and the rules that forward
// events. It is plain, so that it needs no CDK and works as a StackSet.
package member

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/amiferry/amiferry/shared/app/template/rights"
	"github.com/amiferry/amiferry/shared/app/template/rules"
	"github.com/amiferry/amiferry/shared/client/stack/env"
	"github.com/amiferry/amiferry/shared/config"
)

// The template's parameters.
const (
	RolesRegion   = "RolesRegion"
	CLIPrincipals = "CliPrincipals"
)

// The template's conditions.
const (
	isMember   = "IsMember"
	hasRoles   = "HasRoles"
	hasCLIRole = "HasCliRole"
)

// Callers each have a role in a member.
var Callers = []env.Caller{env.Copy, env.Discover, env.Reconcile, env.CLI}

// ownAccount is filled in by each member.
const ownAccount = "${AWS::AccountId}"

// RolePrefix is what the names of the hub's roles must start with. CloudFormation
// starts them with the stack's name, of which it keeps up to 25 characters.
func RolePrefix(hub env.Hub) string { return hub.Stack[:min(20, len(hub.Stack))] }

type builder struct {
	Template
	hub env.Hub
	at  rights.Place
	// lists are the managed policies, which roles share.
	lists []rights.Policy
}

// New makes the template for the members of a config that is the result of InHub.
func New(cfg config.Config, hub env.Hub) (Template, error) {
	if len(cfg.Members()) == 0 {
		return Template{}, errors.New("the config names no account but the hub; add a member to amiferry.yaml, as a cluster's account or in a mirror's accounts")
	}
	b := builder{hub: hub, at: placeOf(hub)}
	b.Template = Template{
		Version:     "2010-09-09",
		Description: fmt.Sprintf("Lets the amiferry stack %s of account %s, in %s, look after this account", hub.Stack, hub.Account, hub.Region),
		Parameters: map[string]parameter{
			RolesRegion: {
				Type: "String", Default: hub.Region, AllowedPattern: `[a-z]+(-[a-z]+)+-\d+`,
				Description: "The one region whose stack holds the roles, which are global. Every member needs a stack there.",
			},
			CLIPrincipals: {
				Type: "CommaDelimitedList", Default: b.inHub("*"),
				Description: "ARN patterns of the hub's users and roles that may assume the role for the CLI, if their own policies allow it too. " +
					"The default is all of them. With none, that role is not made.",
			},
		},
		Conditions: map[string]call{
			// A StackSet's units may hold the hub, and accounts that must not come to trust it.
			isMember:   oneOf(ref("AWS::AccountId"), cfg.Members()),
			hasRoles:   and(isMember, equals(ref("AWS::Region"), ref(RolesRegion))),
			hasCLIRole: and(hasRoles, not(equals(call{"Fn::Join": []any{",", ref(CLIPrincipals)}}, "none"))),
		},
		Resources: map[string]resource{},
	}
	for _, caller := range Callers {
		if err := b.addRole(caller, rightsOf(caller, cfg, hub)); err != nil {
			return Template{}, err
		}
	}
	b.addForwarding(rules.For(cfg))
	return b.Template, nil
}

// Regions lists, sorted, where the template must be deployed: in the hub's region
// for the roles, and wherever a member has events to forward.
func Regions(cfg config.Config, hub env.Hub) []string {
	regions := []string{hub.Region}
	for _, id := range cfg.Members() {
		regions = append(regions, rules.Regions(cfg, id)...)
	}
	slices.Sort(regions)
	return slices.Compact(regions)
}

func (b *builder) inHub(resource string) string { return b.at.ARN("iam", "", b.hub.Account, resource) }

func (b *builder) addRole(caller env.Caller, granted rights.Policy) error {
	inline, managed := granted.Divide(strings.NewReplacer(ownAccount, b.hub.Account))
	if len(managed) > rights.MaxManagedPolicies {
		return fmt.Errorf("the members' %s role needs %d managed policies for its lists of parameters, accounts and EKS clusters, and a role takes %d. "+
			"Shorten their names, or split the config over stacks with different stackName", caller, len(managed), rights.MaxManagedPolicies)
	}
	r := role{
		RoleName: b.hub.MemberRole(caller), Description: "Assumed by amiferry's " + string(caller) + " function in the hub",
		Trust: b.trust(caller), Policies: []policy{{PolicyName: "amiferry", Document: documentOf(inline...)}},
		Tags: []tag{{Key: RightsTag, Value: digest(granted)}},
	}
	for _, p := range managed {
		r.ManagedPolicyArns = append(r.ManagedPolicyArns, ref(b.list(p)))
	}
	when := hasRoles
	if caller == env.CLI {
		r.Description, when = "Assumed by people in the hub who run amiferry's CLI", hasCLIRole
	}
	b.Resources[strings.ToUpper(string(caller[:1]))+string(caller[1:])+"Role"] = resource{Type: "AWS::IAM::Role", Condition: when, Properties: r}
	return nil
}

// trust names no role of the hub as its principal. IAM would store that as the
// role's unique id, and the trust would die when the role is made again.
func (b *builder) trust(caller env.Caller) document {
	s := statement{Effect: "Allow", Principal: map[string]string{"AWS": b.inHub("root")}, Action: []string{"sts:AssumeRole"}}
	if caller == env.CLI {
		// A session's source identity and transitive tags follow it into the role, unasked.
		s.Action = append(s.Action, "sts:SetSourceIdentity", "sts:TagSession")
		s.Condition = call{"ArnLike": call{"aws:PrincipalArn": ref(CLIPrincipals)}}
	} else {
		// The tag tells the functions apart. The name keeps out other roles, whose sessions can be given tags.
		s.Condition = rights.Conditions{
			"StringEquals": {"aws:PrincipalTag/" + env.CallerTag: {b.hub.MemberRole(caller)}},
			"ArnLike":      {"aws:PrincipalArn": {b.inHub("role/" + RolePrefix(b.hub) + "*")}},
		}
	}
	return document{Version: policyVersion, Statement: []statement{s}}
}

// list gives the logical id of a managed policy.
func (b *builder) list(p rights.Policy) string {
	i := slices.IndexFunc(b.lists, func(made rights.Policy) bool { return reflect.DeepEqual(made, p) })
	if i < 0 {
		i, b.lists = len(b.lists), append(b.lists, p)
	}
	id := fmt.Sprint("List", i+1)
	b.Resources[id] = resource{Type: "AWS::IAM::ManagedPolicy", Condition: hasRoles, Properties: policy{Document: documentOf(p...)}}
	return id
}

// addForwarding leaves its role unnamed, so that each region has its own, and their order does not matter.
func (b *builder) addForwarding(forwarded []rules.Rule) {
	const id = "ForwardingRole"
	events := statement{Effect: "Allow", Principal: map[string]string{"Service": "events.amazonaws.com"}, Action: []string{"sts:AssumeRole"}}
	put := rights.Statement{Actions: []string{"events:PutEvents"}, Resources: []string{b.hub.BusArn()}}
	b.Resources[id] = resource{Type: "AWS::IAM::Role", Condition: isMember, Properties: role{
		Description: "Sends this region's events to amiferry in the hub",
		Trust:       document{Version: policyVersion, Statement: []statement{events}},
		Policies:    []policy{{PolicyName: "amiferry", Document: documentOf(put)}},
	}}
	for _, r := range forwarded {
		b.Resources[r.ID] = resource{Type: "AWS::Events::Rule", Condition: isMember, Properties: rule{
			Name: b.hub.MemberRule(r.Suffix), Description: "Forwards events to amiferry in account " + b.hub.Account, State: r.State(), EventPattern: r.Pattern,
			Targets: []target{{ID: "Hub", Arn: b.hub.BusArn(), RoleArn: call{"Fn::GetAtt": []string{id, "Arn"}}}},
		}}
	}
}
