package chaos

import (
	"slices"
	"strings"
	"time"

	"github.com/amiferry/amiferry/shared/client/cloud"
	"github.com/amiferry/amiferry/shared/client/event"
	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/image"
	"github.com/amiferry/amiferry/shared/sim/ec2sim"
	"github.com/amiferry/amiferry/shared/sim/okdsim"
)

const (
	kopsName  = "green.example.com"
	groupName = "nodes." + kopsName
)

// group is the Auto Scaling group of the kops cluster. It is nil if there is none.
type group struct {
	template string
	// images holds the image of each version of the template. The first is the default.
	images     []string
	withoutENA string
}

func (g *group) latest() string { return g.images[len(g.images)-1] }

func (g *group) names(id string) bool { return g != nil && (id == g.images[0] || id == g.latest()) }

func (w *world) drawGroup() {
	if settings, configured := w.config.Cluster(kopsName); !configured || len(settings.Publish) > 0 {
		return
	}
	w.group = &group{withoutENA: w.ec2.AddImage(ec2sim.Image{Image: image.Image{Ref: image.Ref{Region: home}, Name: "k8s-1.7-debian-jessie"}}).ID}
	w.group.template = w.addKopsGroup(w.drawVersion())
}

func (w *world) addKopsGroup(version cloud.Template) (template string) {
	template = w.ec2.AddTemplate(ec2sim.LaunchTemplate{Name: groupName, Region: home, Versions: []cloud.Template{version}})
	w.ec2.AddGroup(home, cloud.Group{
		Name: groupName, Zones: []string{home + "a"}, Tags: map[string]string{cloud.TagLegacyCluster: kopsName, cloud.TagInstanceGroup: "nodes"},
		Launches: []cloud.Launch{{Template: cloud.TemplateRef{ID: template, Version: cloud.Latest}}},
	})
	return template
}

func (w *world) drawVersion() cloud.Template {
	choices := []string{w.custom[inHub(home)], w.group.withoutENA, missingImage, cloud.SSMPrefix + parameter}
	for _, id := range w.old[inHub(home)] {
		if w.mayTakeUp(home, id) {
			choices = append(choices, id)
		}
	}
	w.group.images = append(w.group.images, pick(&w.engine, choices...))
	w.tell("the kops group boots %s", w.group.latest())
	return cloud.Template{Image: w.group.latest(), InstanceType: "c5.large"}
}

// editGroup is kops update cluster, after which Auto Scaling tries a few launches.
func (w *world) editGroup() {
	if w.group == nil {
		return
	}
	w.ec2.AddTemplateVersion(w.group.template, w.drawVersion())
	for range 3 {
		w.inThisEra(w.between(0, 2*time.Minute), func() {
			if !w.groupLaunches() {
				detail := okdsim.Object(`{AutoScalingGroupName: %s, StatusMessage: The AMI cannot be launched.}`, groupName)
				w.emit("the group's failed launch", w.events.Envelope(home, "aws.autoscaling", event.TypeGroupLaunchFailed, detail), triageFunction)
			}
		})
	}
}

func (w *world) groupBoots() string {
	id := w.group.latest()
	if name, indirect := strings.CutPrefix(id, cloud.SSMPrefix); indirect {
		id = w.ec2.Parameter(home, name)
	}
	return id
}

func (w *world) groupLaunches() bool {
	return w.available(home, w.groupBoots()) && w.groupBoots() != w.group.withoutENA
}

func (w *world) checkGroup(standing []finding.Finding) {
	if w.group != nil {
		w.checkVerdict(standing, kopsName, "broken group", !w.groupLaunches() || w.denies(w.settings(kopsName).Lifecycle, w.groupBoots()))
	}
}

// checkVerdict is for a cluster that amiferry only watches: it must ask for a
// person if, and only if, the cluster is broken.
func (w *world) checkVerdict(standing []finding.Finding, cluster, kind string, broken bool) {
	if broken {
		w.count[kind]++
	}
	if alarmed := slices.ContainsFunc(standing, func(f finding.Finding) bool { return f.Cluster == cluster && f.State == finding.Attention }); alarmed != broken {
		w.violate(trueNews, "%s is broken: %t, and needs a person: %t", cluster, broken, alarmed)
	}
}
