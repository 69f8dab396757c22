package eksa

import (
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
		l, ok := first(all, func(l layout) bool { return name == l.id().short() || name == l.Meta.Namespace+"/"+l.Meta.Name })
		if !ok {
			return nil, s.unknownCluster(name)
		}
		chosen = append(chosen, l)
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
