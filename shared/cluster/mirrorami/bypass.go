package mirrorami

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws/arn"

	"github.com/amiferry/amiferry/shared/client/cloud"
	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/image"
)

// Gated reports whether a cluster's config asks for anything that a mirror's own parameter goes round.
func Gated(c config.Cluster) bool { return c.Gated() || c.Soak > 0 }

// ParameterName reads a name, an ARN or a launch template's resolve:ssm:.
func ParameterName(parameter string) string {
	name := strings.TrimPrefix(parameter, cloud.SSMPrefix)
	if _, rest, isARN := strings.Cut(name, ":parameter/"); isARN {
		return "/" + rest
	}
	return name
}

// IsUnder reports whether a parameter is one of those of a publish path. One with a version or a label after it does not move with them.
func IsUnder(publish, parameter string) bool {
	dir, arch := path.Split(ParameterName(parameter))
	return publish != "" && dir == publish+"/" && slices.Contains(image.Archs(), image.Arch(arch))
}

// AccountOf is the account of a parameter that a cluster selects, as the config spells it. Only an ARN reaches another's.
func AccountOf(all config.Config, c config.Cluster, parameter string) string {
	named, err := arn.Parse(strings.TrimPrefix(parameter, cloud.SSMPrefix))
	switch {
	case err != nil:
		return c.Account
	case named.AccountID == all.Hub, all.Hub == "" && !slices.Contains(all.Members(), named.AccountID):
		return ""
	}
	return named.AccountID
}

// Writer names the mirror whose images a parameter gets without a cluster's gates, or is "". It is the mirror's own, or another cluster's.
func Writer(all config.Config, c config.Cluster, parameter string) string {
	account := AccountOf(all, c, parameter)
	for _, other := range all.Clusters {
		for mirror, dir := range other.Publish {
			if other.Name != c.Name && other.Account == account && other.Region == c.Region && IsUnder(dir, parameter) {
				return mirror
			}
		}
	}
	for _, m := range all.Mirrors {
		if slices.Contains(m.Holders(), account) && slices.Contains(m.Regions, c.Region) && IsUnder(m.Publish, parameter) {
			return m.Name
		}
	}
	return ""
}

// Bypassed is the finding for an object that takes a mirror's images with no regard to its cluster's gates.
func Bypassed(object, selects, mirror, next string) finding.Finding {
	return finding.Finding{
		Object: object, State: finding.Warning, Reason: finding.GatesBypassed, Next: next,
		Message: fmt.Sprintf("It selects %s, so it gets each new image of mirror %s without waiting at this cluster's gates.", selects, mirror),
	}
}

// OwnParameter is the advice to select a parameter that the cluster's gates hold.
func OwnParameter(c config.Cluster, mirror string) string {
	if dir := c.Publish[mirror]; dir != "" {
		return fmt.Sprintf("Select the cluster's own parameter, %s/ARCHITECTURE.", dir)
	}
	return fmt.Sprintf("In amiferry.yaml, give cluster %s a parameter of its own, and select that:\npublish: {%s: /images/%s/%s}", c.Name, mirror, c.Name, mirror)
}
