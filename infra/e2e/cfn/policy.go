package cfn

import (
	"encoding/json"
	"maps"
	"slices"
	"testing"

	"github.com/amiferry/amiferry/infra/e2e/programs"
)

// Values is a string or a list of strings.
type Values []string

// UnmarshalJSON implements json.Unmarshaler.
func (v *Values) UnmarshalJSON(data []byte) error {
	if data[0] != '[' {
		data = []byte("[" + string(data) + "]")
	}
	return json.Unmarshal(data, (*[]string)(v))
}

// Conditions is a Condition block: operator, key, values.
type Conditions map[string]map[string]Values

// Principal is whom a statement is about, if that is a service.
type Principal struct{ Service string }

// UnmarshalJSON implements json.Unmarshaler.
func (p *Principal) UnmarshalJSON(data []byte) error {
	if string(data) == `"*"` {
		return nil
	}
	return json.Unmarshal(data, (*struct{ Service string })(p))
}

// Statement is one statement of a policy.
type Statement struct {
	Effect           string
	Principal        Principal
	Action, Resource Values
	Condition        Conditions
}

// Policy is a policy of a role, a queue or a topic.
type Policy struct {
	Roles          []string
	PolicyDocument json.RawMessage
}

// Statements reads the policy's document.
func (p Policy) Statements(t testing.TB) []Statement {
	t.Helper()
	var document struct{ Statement []Statement }
	programs.Must(t, json.Unmarshal(p.PolicyDocument, &document))
	return document.Statement
}

// Role is the policies of a role.
type Role struct{ Inline, Managed []Policy }

// Role reads the policies of a role, given by its logical id.
func (tp Template) Role(t testing.TB, id string) Role {
	t.Helper()
	attached := func(resourceType string) (policies []Policy) {
		all := Properties[Policy](t, tp, resourceType)
		for _, name := range slices.Sorted(maps.Keys(all)) {
			if slices.Contains(all[name].Roles, tp.Ref(id)) {
				policies = append(policies, all[name])
			}
		}
		return policies
	}
	return Role{Inline: attached("AWS::IAM::Policy"), Managed: attached("AWS::IAM::ManagedPolicy")}
}
