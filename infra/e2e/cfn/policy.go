package cfn

import (
	"encoding/json"
	"fmt"
	"slices"
	"testing"

	"github.com/amiferry/amiferry/shared/image"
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

func (v Values) match(s string) bool {
	return slices.ContainsFunc(v, func(pattern string) bool { return image.Match(pattern, s) })
}

// Statement is one statement of a policy.
type Statement struct {
	Effect           string
	Action, Resource Values
	Condition        map[Operator]map[string]Values
}

// Operator is a condition operator that the evaluator knows.
type Operator string

// UnmarshalText refuses any other, and so fails the test that reads the policy.
// Taking it for "no match" would hide a Deny.
func (o *Operator) UnmarshalText(text []byte) error {
	*o = Operator(text)
	if operators[*o] == nil {
		return fmt.Errorf("the IAM evaluator does not know the condition operator %s; add it to cfn.operators", text)
	}
	return nil
}

// operators say whether the values that a request has for a key satisfy a condition.
var operators = map[Operator]func(wanted Values, have []string) bool{
	"Bool":                     anyEqual,
	"StringEquals":             anyEqual,
	"ForAnyValue:StringEquals": anyEqual,
	"StringLike":               func(wanted Values, have []string) bool { return slices.ContainsFunc(have, wanted.match) },
	"Null":                     func(wanted Values, have []string) bool { return (len(have) == 0) == (wanted[0] == "true") },
	"ForAllValues:StringLike": func(wanted Values, have []string) bool {
		return !slices.ContainsFunc(have, func(s string) bool { return !wanted.match(s) })
	},
}

func anyEqual(wanted Values, have []string) bool {
	return slices.ContainsFunc(have, func(s string) bool { return slices.Contains(wanted, s) })
}

// Policy is all the statements of a role.
type Policy []Statement

// Access is one action on one resource, with its condition keys.
type Access struct {
	Action, Resource string
	Context          map[string][]string
}

// Policy reads the statements of a role, given by its logical id.
func (tp Template) Policy(t testing.TB, role string) (policy Policy) {
	t.Helper()
	for _, p := range Properties[struct {
		Roles          []string
		PolicyDocument struct{ Statement Policy }
	}](t, tp, "AWS::IAM::Policy") {
		if slices.Contains(p.Roles, tp.Ref(role)) {
			policy = append(policy, p.PolicyDocument.Statement...)
		}
	}
	return policy
}

// Allows evaluates the policy as IAM does: a matching Deny wins, and otherwise
// an Allow is needed.
func (p Policy) Allows(a Access) (allowed bool) {
	for _, s := range p {
		if s.Action.match(a.Action) && s.Resource.match(a.Resource) && s.holds(a.Context) {
			if s.Effect != "Allow" {
				return false
			}
			allowed = true
		}
	}
	return allowed
}

func (s Statement) holds(context map[string][]string) bool {
	for operator, keys := range s.Condition {
		for key, wanted := range keys {
			if !operators[operator](wanted, context[key]) {
				return false
			}
		}
	}
	return true
}
