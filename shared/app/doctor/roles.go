package doctor

import (
	"context"
	"encoding/json"
	"net/url"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/iam"
	"github.com/aws/aws-sdk-go-v2/service/iam/types"

	"github.com/amiferry/amiferry/shared/app/template/member"
	"github.com/amiferry/amiferry/shared/client/awsconfig"
	"github.com/amiferry/amiferry/shared/client/stack/env"
	"github.com/amiferry/amiferry/shared/finding"
)

// roles reads the functions' roles, since the CLI may not assume them, and the CLI's own,
// which may have rights that the config no longer asks for.
func (m memberDoctor) roles(ctx context.Context) (findings []finding.Finding) {
	client := iam.NewFromConfig(m.Access.AWS(m.account), func(o *iam.Options) { o.Region = m.hub.Region })
	for _, caller := range member.Callers {
		name, state, fault := m.hub.MemberRole(caller), finding.Attention, ""
		switch out, err := client.GetRole(ctx, &iam.GetRoleInput{RoleName: &name}); {
		case awsconfig.HasCode(err, "NoSuchEntity") && caller == env.CLI: // it is optional, and a profile got this far
			continue
		case awsconfig.HasCode(err, "NoSuchEntity"):
			fault = "The role does not exist."
		case err != nil:
			return append(findings, unread("roles", awsconfig.Explain("read role "+name, err), "A function that is refused reports MemberRefused.")...)
		case out.Role == nil || caller != env.CLI && !trusts(aws.ToString(out.Role.AssumeRolePolicyDocument), m.hub.Account, name):
			fault = "The role does not trust the hub's " + string(caller) + " function."
		case !hasTag(out.Role.Tags, member.RightsTag, member.RightsDigest(caller, m.Access.Config, m.hub)):
			// Only a warning: one template serves all members, and the change may be for another.
			state, fault = finding.Warning, "The role was made for another config or release, so it may lack rights that the hub now needs, or have more."
		default:
			continue
		}
		findings = append(findings, problem("role/"+name, state, finding.MemberStackDiffers, m.redeploy(""), "%s", fault)...)
	}
	if len(findings) > 0 {
		return findings
	}
	return passed("roles", "The functions' roles trust the hub, and all roles were made for this config. Their policies, and service control policies, were not read.")
}

func hasTag(tags []types.Tag, key, value string) bool {
	return slices.ContainsFunc(tags, func(t types.Tag) bool { return aws.ToString(t.Key) == key && aws.ToString(t.Value) == value })
}

// list is a policy's value, which IAM shortens to its element if it has only one.
type list[T any] []T

func (l *list[T]) UnmarshalJSON(data []byte) error {
	if json.Unmarshal(data, (*[]T)(l)) == nil {
		return nil
	}
	*l = make([]T, 1)
	return json.Unmarshal(data, &(*l)[0])
}

// trusts reports whether a trust policy, URL-encoded as IAM returns it, has the
// template's statement: the hub may assume the role, with the tag that names it.
func trusts(encoded, hub, role string) bool {
	var policy struct{ Statement list[json.RawMessage] }
	text, err := url.QueryUnescape(encoded)
	if err != nil || json.Unmarshal([]byte(text), &policy) != nil {
		return false
	}
	return slices.ContainsFunc(policy.Statement, func(raw json.RawMessage) bool {
		var s struct {
			Effect    string
			Action    list[string]
			Principal struct{ AWS list[string] }
			Condition struct{ StringEquals map[string]list[string] }
		}
		return json.Unmarshal(raw, &s) == nil && s.Effect == "Allow" && slices.Contains(s.Action, "sts:AssumeRole") &&
			slices.ContainsFunc(s.Principal.AWS, func(p string) bool { return strings.HasSuffix(p, "::"+hub+":root") }) &&
			slices.Contains(s.Condition.StringEquals["aws:PrincipalTag/"+env.CallerTag], role)
	})
}
