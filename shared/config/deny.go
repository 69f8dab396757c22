package config

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/amiferry/amiferry/shared/image"
	"github.com/amiferry/amiferry/shared/image/release"
	"github.com/amiferry/amiferry/shared/input"
)

// A version may come as an alias has it, or with Bottlerocket's commit after it.
var pinVersion = regexp.MustCompile(`^(?:(?:al2023|bottlerocket)@)?v?(20\d{6}|\d+\.\d+\.\d+)(?:-[0-9a-f]{8})?$`)

// A node group spells a release of AL2023 with its kubelet's version in front, which looks much like Bottlerocket's.
var groupVersion = regexp.MustCompile(`^(?:al2023@)?v?1\.\d+\.\d+-(20\d\d[01]\d[0-3]\d)$`)

// ParseVersion reads the version of an EKS image release, and spells it with a leading v.
func ParseVersion(s string) (string, error) {
	m := pinVersion.FindStringSubmatch(groupVersion.ReplaceAllString(strings.ToLower(strings.TrimSpace(s)), "$1"))
	if m == nil {
		return "", fmt.Errorf("%q is not a version; write one such as v20260714 for al2023, or v1.46.0 for bottlerocket", s)
	}
	return "v" + m[1], nil
}

var (
	plainVersion = regexp.MustCompile(`^v?\d[\w.-]*$`)
	// imageName has the characters that EC2 allows in one.
	imageName = regexp.MustCompile(`^[\w()\[\] ./'@-]{1,128}$`)
)

// ParseRelease reads the name of a release, or an image id, as deny takes them.
func (c Config) ParseRelease(s string) (string, error) {
	s = strings.TrimSpace(s)
	line, version, named := strings.Cut(s, "@")
	lines := []string{release.CoreOS, release.AL2023, release.Bottlerocket, release.AL2}
	for _, m := range c.Mirrors {
		lines = append(lines, m.Name)
	}
	mirrored := slices.ContainsFunc(c.Mirrors, func(m Mirror) bool { return m.Name == line })
	switch known := strings.ToLower(line); {
	case strings.HasPrefix(known, "ami-") && !named:
		return image.ParseID(s)
	case !named:
		if pin, err := ParseVersion(s); err == nil {
			return pin, nil
		} else if plainVersion.MatchString(s) && (release.IsVersion(s) || len(c.Mirrors) > 0) {
			return s, nil
		}
	case mirrored && imageName.MatchString(version):
		return s, nil
	case release.IsCoreOS(known):
		if plainVersion.MatchString(version) && release.IsVersion(version) {
			return known + "@" + version, nil
		}
	case known == release.AL2023 || known == release.AL2 || known == release.Bottlerocket:
		if pin, err := ParseVersion(version); err == nil && strings.Contains(pin, ".") == (known == release.Bottlerocket) {
			return known + "@" + pin, nil
		}
	case !mirrored:
		return "", fmt.Errorf("%q is no line of releases, and no mirror; %s", line, input.Suggest(line, lines))
	}
	return "", fmt.Errorf("%q names no release; write an image id, or a name such as coreos@9.0.20250510-0, al2023@v20260714 or bottlerocket@v1.46.0", s)
}

// parseDeniedPin stores a version of EKS's without its line, which its form shows.
func (c Config) parseDeniedPin(s string) (string, error) {
	if version, err := ParseVersion(s); err == nil {
		return version, nil
	}
	return c.ParseRelease(s)
}
