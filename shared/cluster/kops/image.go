package kops

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"

	"github.com/amiferry/amiferry/shared/client/cloud"
	"github.com/amiferry/amiferry/shared/job/bootcheck"
)

// ParameterPrefix starts an image that kops reads from SSM.
const ParameterPrefix = "ssm:"

// owners holds kops' aliases. Only older releases know debian10 and kope.io.
var owners = map[string]string{
	"amazon": "137112412989", "amazon.com": "137112412989",
	"debian": "136693071363", "debian10": "136693071363", "debian11": "136693071363",
	"flatcar": "075585003325",
	"kope.io": "383156758163",
	"redhat":  "309956199498", "redhat.com": "309956199498",
	"rocky": "792107900819", "rockylinux": "792107900819",
	"ubuntu": "099720109477",
}

// ParseImage reads spec.image as kops does. So whatever starts with ami- is an
// id, even a malformed one.
func ParseImage(text string) (bootcheck.Source, error) {
	text = strings.TrimSpace(text)
	parameter, isParameter := strings.CutPrefix(text, ParameterPrefix)
	owner, name, hasOwner := strings.Cut(text, "/")
	switch {
	case text == "", isParameter && parameter == "", hasOwner && (owner == "" || name == ""):
		return bootcheck.Source{}, fmt.Errorf("%q is not an image; write an id, ssm:PARAMETER, OWNER/NAME or a name of your own", text)
	case strings.HasPrefix(text, "ami-"):
		return bootcheck.Source{ID: text}, nil
	case isParameter:
		return bootcheck.Source{Parameter: parameter}, nil
	case !hasOwner:
		return bootcheck.Source{Owner: cloud.Self, Name: text}, nil
	}
	source := bootcheck.Source{Owner: cmp.Or(owners[owner], owner), Name: name}
	if source.Owner != owner {
		// Canonical's names start with ubuntu/, which is then taken for the alias.
		source.MeantName = text
	}
	return source, nil
}

// channelImage matches the names that kops upgrade cluster takes for its own.
var channelImage = regexp.MustCompile(`^(kope\.io/k8s-|099720109477/ubuntu/images/hvm-ssd(-gp3)?/ubuntu-(focal|jammy|noble)-)`)
