package karpenter

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/amiferry/amiferry/shared/client/kube"
	"github.com/amiferry/amiferry/shared/cluster/eksami"
	"github.com/amiferry/amiferry/shared/cluster/mirrorami"
	"github.com/amiferry/amiferry/shared/cluster/rollout"
	"github.com/amiferry/amiferry/shared/image"
)

const classKind = "ec2nodeclass"

type metadata struct {
	Name            string            `json:"name"`
	UID             string            `json:"uid"`
	ResourceVersion string            `json:"resourceVersion"`
	Generation      int64             `json:"generation"`
	Created         time.Time         `json:"creationTimestamp"`
	Deleted         time.Time         `json:"deletionTimestamp"`
	Labels          map[string]string `json:"labels"`
	Annotations     map[string]string `json:"annotations"`
	Writers         []writer          `json:"managedFields"`
}

type writer struct {
	Manager     string    `json:"manager"`
	Subresource string    `json:"subresource"`
	Time        time.Time `json:"time"`
}

type condition struct {
	Type       string    `json:"type"`
	Status     string    `json:"status"`
	Reason     string    `json:"reason"`
	Message    string    `json:"message"`
	Generation int64     `json:"observedGeneration"`
	Since      time.Time `json:"lastTransitionTime"`
}

func (c condition) isTrue() bool { return c.Status == "True" }

func (c condition) isFalse() bool { return c.Status == "False" }

// words quotes Karpenter.
func (c condition) words() string {
	return strings.TrimSuffix(c.Reason+": "+strings.TrimSuffix(c.Message, "."), ": ")
}

type conditions []condition

func (list conditions) get(name string) (c condition) {
	if i := slices.IndexFunc(list, func(c condition) bool { return c.Type == name }); i >= 0 {
		c = list[i]
	}
	return c
}

// Term is an entry of amiSelectorTerms.
type Term struct {
	Alias     eksami.Alias      `json:"alias,omitempty"`
	ID        string            `json:"id,omitempty"`
	Name      string            `json:"name,omitempty"`
	Owner     string            `json:"owner,omitempty"`
	Tags      map[string]string `json:"tags,omitempty"`
	Parameter string            `json:"ssmParameter,omitempty"`
}

// String is the same for terms that select the same images.
func (t Term) String() string {
	var parts []string
	for _, field := range [][2]string{{"", string(t.Alias)}, {"", t.ID}, {"parameter ", t.Parameter}, {"name ", t.Name}, {"owner ", t.Owner}} {
		if field[1] != "" {
			parts = append(parts, field[0]+field[1])
		}
	}
	for _, key := range slices.Sorted(maps.Keys(t.Tags)) {
		parts = append(parts, "tag "+key+"="+t.Tags[key])
	}
	return strings.Join(parts, ", ")
}

type classSpec struct {
	Terms    []Term    `json:"amiSelectorTerms"`
	Family   string    `json:"amiFamily"`
	Mappings []mapping `json:"blockDeviceMappings"`
	Subnets  []struct {
		Tags map[string]string `json:"tags"`
	} `json:"subnetSelectorTerms"`
}

type statusImage struct {
	ID   string `json:"id"`
	Name string `json:"name"`
}

// Class is an EC2NodeClass, with the pools and NodeClaims that name it.
type Class struct {
	Meta   metadata  `json:"metadata"`
	Spec   classSpec `json:"spec"`
	Status struct {
		AMIs       []statusImage `json:"amis"`
		Conditions conditions    `json:"conditions"`
		Profile    string        `json:"instanceProfile"`
		Subnets    []struct {
			Zone string `json:"zone"`
		} `json:"subnets"`
	} `json:"status"`

	Marks rollout.Marks `json:"-"`
	Pools []Pool        `json:"-"`
	// NodeClaims have an instance, and Unlaunched are waiting for one. A canary's is in neither.
	NodeClaims, Unlaunched []*NodeClaim `json:"-"`
	// Shape is the same for classes that differ only in their images.
	Shape string `json:"-"`
	// Mirrored is set if it follows a mirror. Unfollowed says why it does not, though it has or may have a mirror's images.
	Mirrored   *Mirrored `json:"-"`
	Unfollowed error     `json:"-"`
}

// Object is its name in findings.
func (c Class) Object() string { return classKind + "/" + c.Meta.Name }

// Alias is "" for a class that selects its images in another way. The CRD allows no term beside one.
func (c Class) Alias() eksami.Alias {
	if len(c.Spec.Terms) != 1 {
		return ""
	}
	return c.Spec.Terms[0].Alias
}

// value is its terms as marks spell them.
func (c Class) value() string { return cmp.Or(mirrorami.Value(c.ids()...), c.selector()) }

func (c Class) selector() string {
	var terms []string
	for _, t := range c.Spec.Terms {
		terms = append(terms, t.String())
	}
	return strings.Join(terms, " or ")
}

func (c Class) region() string {
	if len(c.Status.Subnets) == 0 {
		return ""
	}
	return image.RegionOfZone(c.Status.Subnets[0].Zone)
}

func (c Class) amisReady() condition { return c.Status.Conditions.get("AMIsReady") }

// numbered is false under Karpenter 1.0, whose conditions name no generation.
func (c Class) numbered() bool { return c.amisReady().Generation != 0 }

// observed reports whether AMIsReady is about the present spec, as far as it says.
func (c Class) observed() bool { return !c.numbered() || c.amisReady().Generation == c.Meta.Generation }

// resolved reports whether the status is a good one for the present spec.
func (c Class) resolved() bool { return c.amisReady().isTrue() && c.observed() }

// ready reports whether Karpenter launches nodes of the present spec. AMIsReady alone does not show that.
func (c Class) ready() bool { return c.resolved() && c.current("Ready").isTrue() }

// current is a condition, or the zero one if it is about an earlier spec.
func (c Class) current(name string) condition {
	if found := c.Status.Conditions.get(name); found.Generation == 0 || found.Generation == c.Meta.Generation {
		return found
	}
	return condition{}
}

// whyUnready quotes the conditions that keep a class from being Ready.
func (c Class) whyUnready() string {
	var parts []string
	for _, found := range c.Status.Conditions {
		if found.Type != "Ready" && !found.isTrue() {
			parts = append(parts, found.Type+" is "+found.Status+", "+found.words())
		}
	}
	return cmp.Or(strings.Join(parts, "; "), c.Status.Conditions.get("Ready").words(), "it has no status")
}

// refusal quotes Karpenter if a policy has denied its dry run of a launch, or is "".
func (c Class) refusal() string {
	if v := c.current("ValidationSucceeded"); v.isFalse() && strings.HasSuffix(v.Reason, "AuthCheckFailed") {
		return v.words()
	}
	return ""
}

// launching lists the ids that Karpenter launches, which may be those of an earlier spec or version of Kubernetes.
func (c Class) launching() (ids []string) {
	for _, ami := range c.Status.AMIs {
		ids = append(ids, ami.ID)
	}
	slices.Sort(ids)
	return slices.Compact(ids)
}

// edited is when anything but its status last changed.
func (c Class) edited() time.Time {
	last := c.Meta.Created
	for _, w := range c.Meta.Writers {
		if w.Subresource == "" && w.Time.After(last) {
			last = w.Time
		}
	}
	return last
}

// pinnedAt is no earlier than the last edit of its spec. Of amiferry's own writes, only that of a pin counts.
func (c Class) pinnedAt() time.Time {
	last := c.Meta.Created
	if w, stamped := c.Marks.Changed.Write("", ""); stamped && w.At.After(last) {
		last = w.At.Truncate(time.Second) // as the API's own times are
	}
	for _, w := range c.Meta.Writers {
		if w.Subresource == "" && w.Manager != kube.Manager && w.Time.After(last) {
			last = w.Time
		}
	}
	return last
}

// tracker names the tool that would undo a patch, or "".
func (c Class) tracker() string {
	var managers []string
	for _, w := range c.Meta.Writers {
		managers = append(managers, w.Manager)
	}
	return kube.Owner(c.Meta.Labels, c.Meta.Annotations, managers)
}
