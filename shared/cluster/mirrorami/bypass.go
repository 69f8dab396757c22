package mirrorami

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/image"
)

// Gated reports whether a cluster's config asks for anything that a mirror's own parameter goes round.
func Gated(c config.Cluster) bool { return c.Gated() || c.Soak > 0 }

// Publisher finds the mirror that writes a parameter, given as a name, an ARN or a launch
// template's resolve:ssm:. One with a version or a label after it does not move with the mirror.
func Publisher(mirrors []config.Mirror, parameter string) (config.Mirror, bool) {
	name := strings.TrimPrefix(parameter, "resolve:ssm:")
	if _, rest, isARN := strings.Cut(name, ":parameter/"); isARN {
		name = "/" + rest
	}
	dir, arch := path.Split(name)
	at := slices.IndexFunc(mirrors, func(m config.Mirror) bool { return m.Publish != "" && m.Publish+"/" == dir })
	if at < 0 || !slices.Contains([]image.Arch{image.X86, image.Arm}, image.Arch(arch)) {
		return config.Mirror{}, false
	}
	return mirrors[at], true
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
	return fmt.Sprintf("In amiferry.yaml, give cluster %s a parameter of its own, and select that:\npublish: {%s: /images/%s/%s}", c.Name, mirror, c.Name, mirror)
}
