package image

import (
	"regexp"
	"strings"
	"testing"
)

func FuzzClaim(f *testing.F) {
	f.Add("scos", "amiferry", "self/base-*")
	f.Add(strings.Repeat("m", 100), strings.Repeat("S", 100), "https://example.com/a@b:c")
	f.Add(strings.Repeat("m", 80), "amiferry", "")
	allowed := regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]{0,99}$`)
	f.Fuzz(func(t *testing.T, mirror, stackName, source string) {
		if !allowed.MatchString(mirror) || !allowed.MatchString(stackName) {
			return // the config refuses them
		}
		stack := Stack{Name: stackName, Region: "ap-southeast-2"}
		claim := stack.Claim(mirror, source)
		for _, c := range []Claim{claim, claim.InPlace()} {
			if name, _ := c.Mirror(); len(c) > maxKeyLength || name != mirror || !stack.Owns(c) || c.Old() {
				t.Errorf("%q is no tag key of mirror %s in stack %s", c, mirror, stackName)
			}
			if read, named := c.Stack(); named && read != stack {
				t.Errorf("%q names the stack %v", c, read)
			}
		}
	})
}
