// Package starter writes the text of amiferry.yaml for init: a first file, or one
// more cluster in a person's own. Finding out about a cluster is left to the caller.
package starter

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/config/kind"
)

// New is a first config. The stack goes in c's region.
func New(c config.Cluster) []byte { return append(header(c), entryOf(c).block("  ")...) }

// header is a first config up to its list of clusters. It is not a
// text/template, whose reflection would keep every EC2 call in the binary.
func header(c config.Cluster) []byte {
	stack := "# region: eu-west-1  # where the stack lives\n"
	if c.Region != "" {
		stack = "region: " + c.Region + "  # where the stack lives\n"
	}
	if c.Region != "" && kind.Of(c.Kind).OnAWS() {
		stack += `
# Failed launches reach amiferry through a CloudTrail trail. Without one, it
# still notices within 5 minutes. true creates one; false says that one exists.
# trail: true
`
	}
	if c.Account != "" {
		stack += "\n# The stack's account. Set it, so that a member's credentials cannot pass for the hub's.\n# hub: \"111122223333\"\n"
	}
	return fmt.Appendf(nil, `# All keys are in docs/reference/configuration.md. Check this file with: amiferry config
version: 1
%s
notify:
  emails: []  # such as [ops@example.com]

clusters:
`, stack)
}

// entry is one item of clusters.
type entry []field

// field has its value as YAML.
type field struct{ key, value, comment string }

func entryOf(c config.Cluster) entry {
	traits := kind.Of(c.Kind)
	e := entry{{"name", strconv.Quote(c.Name), ""}, {"kind", string(c.Kind), ""}}
	if c.Region != "" && traits.OnAWS() {
		e = append(e, field{"region", c.Region, ""})
	}
	if c.Account != "" {
		e = append(e, field{"account", strconv.Quote(c.Account), "a member; the stack lives in the hub"})
	}
	if c.EKSCluster != "" {
		e = append(e, field{"eksCluster", strconv.Quote(c.EKSCluster), "its name in EKS"})
	} else if traits.Kubeconfig {
		e = append(e, field{"kubeconfigSecret", strconv.Quote("amiferry/" + c.Name), "filled by: amiferry connect"})
	}
	if traits.Copies {
		e = append(e, field{"mode", string(c.Mode), "from the most careful: report, propose, repair, follow"})
	} else if traits.Pins {
		e = append(e, field{"mode", string(c.Mode), "report, propose, or follow to move what you adopt"})
	}
	return e
}

// block is the entry's lines, with its dash after indent.
func (e entry) block(indent string) string {
	var b strings.Builder
	lead := "- "
	for _, f := range e {
		b.WriteString(indent + lead + f.key + ": " + f.value)
		if f.comment != "" {
			b.WriteString("  # " + f.comment)
		}
		b.WriteString("\n")
		lead = "  "
	}
	return b.String()
}

// flow is the entry on one line. With asJSON it is valid JSON too.
func (e entry) flow(asJSON bool) string {
	pairs := make([]string, len(e))
	for i, f := range e {
		if asJSON {
			f.key, f.value = strconv.Quote(f.key), `"`+strings.Trim(f.value, `"`)+`"`
		}
		pairs[i] = f.key + ": " + f.value
	}
	return "{" + strings.Join(pairs, ", ") + "}"
}
