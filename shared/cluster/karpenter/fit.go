package karpenter

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/amiferry/amiferry/shared/cluster/eksami"
	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/image"
	"github.com/amiferry/amiferry/shared/image/compat"
)

// mapping is an entry of blockDeviceMappings.
type mapping struct {
	Device string `json:"deviceName"`
	EBS    struct {
		Size string `json:"volumeSize"`
	} `json:"ebs"`
}

// gib rounds up, as Karpenter does. It is 0 where the size is left to the image.
func (m mapping) gib() (int, error) {
	if m.EBS.Size == "" {
		return 0, nil
	}
	size, err := resource.ParseQuantity(m.EBS.Size)
	return int((size.Value() + 1<<30 - 1) >> 30), err
}

// defaultVolumes are Karpenter's sizes for a class that has no mappings.
var defaultVolumes = map[eksami.Family]map[string]int{
	eksami.AL2: {"/dev/xvda": 20}, eksami.AL2023: {"/dev/xvda": 20}, eksami.Bottlerocket: {"/dev/xvda": 4, "/dev/xvdb": 20},
}

// family is the one for which Karpenter writes a class's user data. It is "custom" if the class brings its own.
func (c Class) family() eksami.Family {
	return cmp.Or(eksami.Family(strings.ToLower(c.Spec.Family)), c.Alias().Family())
}

func (c Class) volumes() compat.Launch {
	if len(c.Spec.Mappings) == 0 {
		return compat.Launch{VolumeGiB: defaultVolumes[c.family()]}
	}
	sizes := map[string]int{}
	for _, m := range c.Spec.Mappings {
		sizes[m.Device], _ = m.gib() // the CRD checks the form
	}
	return compat.Launch{VolumeGiB: sizes}
}

// serving gives the image that a class would launch for a kind of instance, or the zero Image.
type serving func(image.Arch, eksami.Flavor) image.Image

func (c Class) servedBy(images eksami.Images) serving {
	return func(arch image.Arch, flavor eksami.Flavor) image.Image {
		return images[c.Alias().Family().Serving(arch, flavor)]
	}
}

// fit gives every reason why a class's images cannot boot its nodes, or may not. Sure failures come first.
func (p *planner) fit(c Class, serve serving) (issues compat.Issues) {
	used := map[string]image.Image{}
	use := func(arch image.Arch, flavor eksami.Flavor, pool string) {
		if img := serve(arch, flavor); img.ID != "" {
			if used[img.ID] = img; c.Alias() == "" {
				issues = appendNew(issues, p.byName(c, img, flavor, pool)...)
			}
		}
	}
	pools := c.Pools
	if len(pools) == 0 {
		pools = []Pool{{}}
	}
	for _, pool := range pools {
		archs, _ := pool.archs()
		for _, arch := range archs {
			use(arch, pool.flavor(), pool.Meta.Name)
		}
		issues = append(issues, p.fitTypes(pool, serve)...)
	}
	for _, nodeClaim := range c.NodeClaims {
		if nodeClaim.flavor() != eksami.Standard {
			use(nodeClaim.arch(), nodeClaim.flavor(), nodeClaim.pool())
		}
	}
	for _, id := range slices.Sorted(maps.Keys(used)) {
		issues = append(issues, p.fitVolumes(c, used[id])...)
	}
	slices.SortStableFunc(issues, func(a, b compat.Issue) int {
		rank := map[bool]int{true: 1}
		return rank[a.Guess] - rank[b.Guess]
	})
	return issues
}

// fitVolumes asks for an image's snapshots if a volume seems too small, since EC2 goes by those.
func (p *planner) fitVolumes(c Class, img image.Image) compat.Issues {
	if len(compat.Volumes(img, c.volumes())) == 0 {
		return nil
	}
	sized, known := p.Sized[img.ID]
	if !known {
		p.Unsized = append(p.Unsized, img)
		return nil
	}
	issues := compat.Volumes(sized.Image, c.volumes())
	for i, issue := range issues {
		if sized.Assumed && issue.Reason == finding.DataVolumeTooSmall { // Bottlerocket's mapping asks for far more than its snapshot holds
			issues[i].Guess, issues[i].Text = true, issue.Text+" That is its mapping's size, as the snapshot could not be read."
		}
	}
	return issues
}

// fitTypes checks the instance types that a pool names. Karpenter passes over one that is not offered, and the pool gets by while any one boots.
func (p *planner) fitTypes(pool Pool, serve serving) (issues compat.Issues) {
	archs, _ := pool.archs()
	someBoots := false
	for _, name := range pool.types() {
		t := p.Types[name]
		if img := serve(t.Arch(), pool.flavor()); img.ID != "" && slices.Contains(archs, t.Arch()) {
			own := compat.Check(img, compat.Launch{InstanceType: name}, p.Types)
			issues, someBoots = append(issues, own...), someBoots || !own.Fails()
		}
	}
	for i := range issues {
		issues[i].Guess = issues[i].Guess || someBoots
	}
	return issues
}

// awsNames read the variant and the version of Kubernetes from the names of AWS's images, and of copies that keep them.
var awsNames = map[eksami.Family]*regexp.Regexp{
	eksami.AL2023:       regexp.MustCompile(`amazon-eks-node-al2023-(?:x86_64|arm64)-(?P<variant>standard|nvidia|neuron)-(?:\d+-)?1\.(?P<minor>\d+)-v\d{8}`),
	eksami.Bottlerocket: regexp.MustCompile(`bottlerocket-aws-k8s-1\.(?P<minor>\d+)(?:-(?P<variant>nvidia))?(?:-fips)?-(?:x86_64|aarch64)-v\d`),
	eksami.AL2:          regexp.MustCompile(`amazon-eks(?:-(?P<variant>gpu)|-arm64)?-node-1\.(?P<minor>\d+)-v\d{8}`),
}

// maxSkew is how many minor versions a kubelet may be behind its API server. It may not be ahead.
const maxSkew = 3

// byName holds what an image's name shows against a class, one of its pools and the cluster. An alias fits all three by design.
func (p *planner) byName(c Class, img image.Image, needs eksami.Flavor, pool string) (issues compat.Issues) {
	for family, pattern := range awsNames {
		m := pattern.FindStringSubmatch(img.Name)
		if m == nil {
			continue
		}
		say := func(reason finding.Reason, guess bool, format string, args ...any) {
			issues = append(issues, compat.Issue{Reason: reason, Guess: guess, Text: fmt.Sprintf("%s (%s) ", img.ID, img.Name) + fmt.Sprintf(format, args...)})
		}
		if own := c.family(); own != "" && own != "custom" && own != family {
			say(finding.FamilyMismatch, false, "is %s, and Karpenter writes the class's user data for %s.", family, own)
		}
		has := eksami.Flavor(strings.Replace(cmp.Or(m[pattern.SubexpIndex("variant")], "standard"), "gpu", "nvidia", 1))
		if needs != eksami.Standard && family.Serving(img.Arch, needs) != family.Serving(img.Arch, has) {
			say(finding.VariantMissing, false, "has no %s drivers, which pool %s needs.", needs, pool)
		}
		minor, _ := strconv.Atoi(m[pattern.SubexpIndex("minor")]) // digits
		if cluster, err := strconv.Atoi(strings.TrimPrefix(p.Kubernetes, "1.")); err == nil && minor != cluster {
			say(finding.KubernetesMismatch, minor < cluster && cluster-minor <= maxSkew, "is for Kubernetes 1.%d, and the cluster runs %s.", minor, p.Kubernetes)
		}
	}
	return issues
}

// withFit adds the check of a class's images to a finding that has found no worse fault.
func (p *planner) withFit(c Class, serve serving, f finding.Finding) finding.Finding {
	issues := p.fit(c, serve)
	if p.TypesErr != nil && slices.ContainsFunc(c.Pools, func(pool Pool) bool { return len(pool.types()) > 0 }) {
		f.Message += fmt.Sprintf(" Its pools' instance types were not checked: %v.", p.TypesErr)
	}
	if len(issues) == 0 {
		return f
	}
	if misfit := issues.Finding(f.Object); misfit.State.Urgency() > f.State.Urgency() {
		f.State, f.Reason, f.Next = misfit.State, misfit.Reason, mendFit
	}
	f.Message += " " + issues.String()
	return f
}

const mendFit = "Where the class and its pools are defined, make them fit the image, or select one that fits them."
