package eksa

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/amiferry/amiferry/shared/client/kube"
	"github.com/amiferry/amiferry/shared/client/web"
	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/input"
)

// Request asks for a new osImageURL.
type Request struct {
	URL string
	// Clusters are names, or namespace/name. It may be empty if there is only one.
	Clusters []string
	// MachineConfig chooses among machine configs that each have a URL.
	MachineConfig string
}

// Change is one patch to the object that holds the URL.
type Change struct {
	Edit
	holder   object
	from, to string
}

// PlanChange finds the object that a request is about, and what changing it would do.
func PlanChange(s State, r Request) (Change, error) {
	if !isHTTP(r.URL) {
		return Change{}, fmt.Errorf("--url %q is not an HTTP URL; write it like https://host/path/ubuntu-1-31.gz", web.Redact(r.URL))
	}
	layouts, err := s.choose(r.Clusters)
	if err != nil {
		return Change{}, err
	}
	g, err := chooseHolder(layouts, r.MachineConfig)
	if err != nil {
		return Change{}, err
	}
	edited := g.holder
	edited.Spec.URL = r.URL
	edit, err := propose(s, Objects{configs: []tinkerbellConfig{edited}}, collect(layouts, layout.id))
	edit.direct = true
	return Change{Edit: edit, holder: g.holder.object, from: g.url, to: r.URL}, err
}

func (s State) choose(names []string) ([]layout, error) {
	all := s.layouts()
	if len(names) == 0 && len(all) > 1 {
		return nil, fmt.Errorf("this management cluster has several clusters; choose with --name: %s", strings.Join(s.clusterNames(), ", "))
	} else if len(names) == 0 {
		return all, nil
	}
	var chosen []layout
	for _, name := range names {
		i := slices.IndexFunc(all, func(l layout) bool { return name == l.id().short() || name == l.Meta.Namespace+"/"+l.Meta.Name })
		if i < 0 {
			return nil, s.unknownCluster(name)
		}
		chosen = append(chosen, all[i])
	}
	return chosen, nil
}

// chooseHolder returns a group whose URL is on the one object to patch.
func chooseHolder(layouts []layout, machineConfig string) (group, error) {
	var chosen []group
	var choices []string
	for _, l := range layouts {
		if missing, ok := l.missingConfig(); ok {
			return group{}, fmt.Errorf("%s refers to %s, which was not found; create it first", l.id(), missing)
		}
		for _, g := range l.groups {
			own := g.holder.Kind == kindMachineConfig
			if own {
				choices = appendNew(choices, g.holder.Meta.Name)
			}
			seen := slices.ContainsFunc(chosen, func(other group) bool { return other.holder.id() == g.holder.id() })
			if !seen && (machineConfig == "" || own && g.holder.Meta.Name == machineConfig) {
				chosen = append(chosen, g)
			}
		}
	}
	switch {
	case len(chosen) == 1:
		return chosen[0], nil
	case len(chosen) == 0 && len(choices) == 0:
		return group{}, errors.New("osImageURL is on the datacenter config, which covers every group; leave out --machine-config")
	case len(chosen) == 0:
		return group{}, fmt.Errorf("--machine-config %s: the cluster has no URL there; %s", machineConfig, input.Suggest(machineConfig, choices))
	case len(layouts) > 1:
		return group{}, errors.New("these clusters do not share one osImageURL; change one cluster at a time, or choose with --machine-config")
	}
	return group{}, fmt.Errorf("each machine config has its own osImageURL; change one at a time with --machine-config: %s", strings.Join(choices, ", "))
}

// Needed is false if the object already has the URL.
func (c Change) Needed() bool { return c.from != c.to }

// SameBasis reports whether two plans patch the same version of the same object.
func (c Change) SameBasis(other Change) bool {
	return c.holder.id() == other.holder.id() && c.holder.Meta.ResourceVersion == other.holder.Meta.ResourceVersion
}

// Finding describes the patch, as planned, changed or already in place.
func (c Change) Finding(state finding.State) finding.Finding {
	if !c.Needed() {
		return note(finding.OK, finding.ImageURLSet, c.holder.id(), "", "osImageURL is already %s", web.Redact(c.to))
	}
	message := "osImageURL would be changed"
	if state == finding.Changed {
		message = "osImageURL was changed; the earlier value is in the annotation " + previousAnnotation
	}
	return finding.Finding{Object: c.holder.id().String(), Reason: finding.ImageURLSet, State: state, Message: message, From: web.Redact(c.from), To: web.Redact(c.to)}
}

// Apply sends the patch. It fails if the object has changed since it was read.
func (c Change) Apply(ctx context.Context, client *kube.Client) error {
	generations, _ := json.Marshal(c.generations()) // maps of numbers always encode
	annotations := map[string]string{previousAnnotation: c.from, appliedAnnotation: c.to, generationsAnnotation: string(generations)}
	patch := map[string]any{
		"metadata": map[string]any{"resourceVersion": c.holder.Meta.ResourceVersion, "annotations": annotations},
		"spec":     map[string]string{"osImageURL": c.to},
	}
	err := client.Patch(ctx, resourceOf(c.holder.Kind).In(c.holder.Meta.Namespace), c.holder.Meta.Name, patch)
	p, ok := errors.AsType[*finding.Problem](err)
	if !ok {
		return err
	}
	switch p.Reason {
	case finding.WriteConflict:
		return c.Conflict()
	case finding.ClusterForbidden:
		p.Next = "Use a kubeconfig that may patch this object. A stored one can only read."
	}
	// A webhook's refusal may quote the URL, so the cause is not wrapped.
	return finding.Problemf(p.Reason, p.Next, "%s", scrub(err.Error()))
}

// Conflict is the error for an object that someone else changed first.
func (c Change) Conflict() error {
	return finding.Problemf(finding.WriteConflict, "Run the command again.", "%s changed after it was checked, so nothing was written", c.holder.id())
}

// What set-image records on the object that it patches.
const (
	previousAnnotation    = "amiferry/previous"
	appliedAnnotation     = "amiferry/applied"
	generationsAnnotation = "amiferry/generations"
)

// generations are the counters from just before a patch. With them any later
// run can tell whether the controller has acted, even if a group has finished
// rolling and looks settled again.
type generations struct {
	Clusters map[string]int64 `json:"clusters"`
	Machines map[string]int64 `json:"machines"`
}

func (c Change) generations() generations {
	all := generations{Clusters: map[string]int64{}, Machines: map[string]int64{}}
	for _, edit := range c.clusters {
		all.Clusters[edit.before.Meta.Name] = edit.before.Status.ChildrenReconciled
		for _, g := range edit.before.groups {
			if m, ok := c.state.machinesOf(g); ok {
				all.Machines[m.Meta.Name] = m.Meta.Generation
			}
		}
	}
	return all
}

// recorded reads what set-image left, unless someone has set another URL since.
func (g group) recorded() (before generations, ok bool) {
	marks := g.holder.Meta.Annotations
	if g.url == "" || marks[appliedAnnotation] != g.url {
		return before, false
	}
	return before, json.Unmarshal([]byte(marks[generationsAnnotation]), &before) == nil
}

// rolled reports whether machines that take their URL from holder have begun to
// be replaced, in any cluster. It errs towards yes.
func (s State) rolled(holder id) bool {
	return slices.ContainsFunc(s.groups(), func(g group) bool {
		m, ok := s.machinesOf(g)
		before, _ := g.recorded()
		was, known := before.Machines[m.Meta.Name]
		return ok && g.holder.id() == holder && (m.rolling() || known && was != m.Meta.Generation)
	})
}

const doNotRevert = "Do not put the old URL back: machines have begun to roll, and that would start a second roll on top of the first."

// revertAdvice says whether and how to undo a URL change that the controller refuses.
func (s State) revertAdvice(l layout) []string {
	var advice []string
	for _, g := range l.groups {
		before, ours := g.recorded()
		pending := ours && before.Clusters[l.Meta.Name] == l.Status.ChildrenReconciled
		m, _ := s.machinesOf(g)
		switch {
		case m.rolling() || pending && s.rolled(g.holder.id()):
			return []string{doNotRevert}
		case pending:
			advice = appendNew(advice, "Or, as no machine has rolled, put the old URL back"+untried+":", s.revertCommand(g.holder.object))
		}
	}
	return advice
}

// revertCommand uses kubectl, as set-image refuses to touch a failing cluster.
func (s State) revertCommand(holder object) string {
	previous := holder.Meta.Annotations[previousAnnotation]
	patch := s.Kubectl.on("patch", holder.id(), "--type", "merge", "-p")
	if web.Redact(previous) != previous {
		// The shell fetches a URL with a secret in it, so that it is never shown.
		get := s.Kubectl.on("get", holder.id(), "-o", "jsonpath={.metadata.annotations."+previousAnnotation+"}")
		return patch + ` "{\"spec\":{\"osImageURL\":\"$(` + get + `)\"}}"`
	}
	quoted, _ := json.Marshal(previous) // a string always encodes
	return patch + " " + finding.Command(fmt.Sprintf(`{"spec":{"osImageURL":%s}}`, quoted))
}

// Progress says how far the controller is with a change, for each cluster that
// has the URL. It is over when no finding is waiting, or one needs attention.
func (c Change) Progress(s State) []finding.Finding {
	var found []finding.Finding
	for _, l := range s.layouts() {
		if g, ok := first(l.groups, func(g group) bool { return g.holder.id() == c.holder.id() }); ok {
			found = appendNew(found, s.progress(l, g, c.to)...)
		}
	}
	if len(found) == 0 {
		return []finding.Finding{attention(finding.WriteConflict, c.holder.id(), "Find out who changed the cluster before you try again.", "no cluster takes its URL from this object any more")}
	}
	return found
}

func (s State) progress(l layout, g group, want string) []finding.Finding {
	if g.url != want {
		return []finding.Finding{attention(finding.WriteConflict, g.holder.id(), "Find out who changed it before you try again.", "someone has since set osImageURL to %s", web.Redact(g.url))}
	}
	if l.failure() != "" {
		return []finding.Finding{s.wedged(l)}
	}
	if holds := s.holds(l); len(holds) > 0 {
		return holds
	}
	why := s.unsettled(l)
	if before, ok := g.recorded(); ok && len(why) == 0 {
		if was, known := before.Clusters[l.Meta.Name]; known && was == l.Status.ChildrenReconciled {
			why = []string{"the controller has not applied the new URL yet"}
		}
	}
	if len(why) == 0 {
		return []finding.Finding{note(finding.OK, finding.ReimageDone, l.id(), "", "reconciled with %s", web.Redact(want))}
	}
	next, stage := "Run the same command again to go on watching.", ""
	if s.rolled(g.holder.id()) {
		next, stage = lines(next, doNotRevert), "machines are rolling, so do not put the old URL back"
	}
	return []finding.Finding{note(finding.Waiting, finding.ReimageRunning, l.id(), next, "%s: %s", cmp.Or(stage, "no machine has rolled yet"), strings.Join(why, "; "))}
}
