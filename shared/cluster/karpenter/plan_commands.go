package karpenter

import (
	"fmt"
	"maps"
	"slices"

	"github.com/amiferry/amiferry/shared/cluster"
	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/input"
)

func (p *planner) noSuchClass(name string) {
	var names []string
	for _, c := range p.Classes {
		names = append(names, c.Meta.Name)
	}
	p.say(classKind+"/"+name, finding.Attention, finding.NoSuchNodeClass,
		fmt.Sprintf("The cluster has no EC2NodeClass %q; %s", name, input.Suggest(name, names)), "Correct the name.")
}

// adopt only marks the class. The pin moves in a later run, so that a person sees the cost first.
func (p *planner) adopt(c Class, cmd cluster.Command) {
	name, m := c.Meta.Name, c.marks()
	refuse := func(why, next string) {
		p.say(c.Object(), finding.Attention, finding.NotDone, name+" was not adopted: "+why+".", next)
	}
	switch {
	case len(cmd.Names) == 0:
		refuse("moving a pin replaces every node of its pools, so each class must be named", p.command("adopt", name))
	case !c.Alias().movable():
		refuse("it selects "+c.selector()+", and amiferry moves only al2023 and bottlerocket pins", "Pin it first, such as with the alias al2023@v20260714.")
	case c.tracker() != "":
		refuse(c.tracker()+" owns it, and a patch that is undone replaces its nodes twice", "Have its manifest edited:\n"+p.command("edit", "DIR"))
	case p.Settings.Mode != config.Follow:
		p.say(c.Object(), finding.Attention, finding.ModeForbids, fmt.Sprintf("%s was not adopted: the cluster is in %s mode.", name, p.Settings.Mode),
			"Give the cluster mode: follow in amiferry.yaml.")
	case m.Adopted == c.adoption(cmd.At):
		p.say(c.Object(), finding.OK, finding.Adopted, name+" is adopted.", "")
	default:
		m.Adopted, m.Undone, m.Left = c.adoption(cmd.At), "", nil
		if !m.Applied.same(c.Alias()) || m.Previous.newer(m.Applied) {
			m.Applied, m.Previous = "", ""
		}
		ahead := p.afterAdoption(c, m)
		p.Steps = append(p.Steps, Step{
			Class: c, Marks: m, Done: name + " is adopted." + ahead,
			Finding: finding.Finding{Object: c.Object(), State: finding.Planned, Reason: finding.Adopted, Message: name + " will be adopted." + ahead},
		})
	}
}

func (p *planner) afterAdoption(c Class, m Marks) string {
	c.Meta.Annotations = map[string]string{AnnotationAdopted: m.Adopted}
	// The stack may remember a release that has soaked and that the CLI never saw, so the cost is always told.
	cost := " At each move, " + p.driftTo(c, "")
	switch ch := p.choose(c); {
	case ch.to != "":
		return fmt.Sprintf(" The next sweep or apply moves it to %s, and then %s", ch.to, p.driftTo(c, ch.to))
	case ch.hold.Stage == cluster.Window: // which tells the cost itself
		return " " + ch.hold.Finding.Message
	case ch.hold.Holds():
		return " " + ch.hold.Finding.Message + cost
	}
	return " It has no newer release to move to." + cost
}

func (p *planner) rollback(c Class, cmd cluster.Command) {
	name, alias, m := c.Meta.Name, c.Alias(), c.marks()
	var to Alias
	switch {
	case cmd.To != "":
		to = alias.Family().at(cmd.To).release()
	case m.Applied.same(alias):
		to = m.Previous.release()
	}

	switch {
	case m.Applied.same(alias) && m.Previous.newer(alias) && (cmd.To == "" || to.same(alias)):
		p.say(c.Object(), finding.OK, finding.RolledBack, fmt.Sprintf("%s was rolled back from %s to %s.", name, m.Previous, alias), "")
		p.judge(c)
	case p.Moved[name]:
		p.say(c.Object(), finding.Attention, finding.PatchUndone, fmt.Sprintf("Something gave %s %s within seconds of its rollback.", name, c.selector()),
			"Make the change where the class is defined.")
	case len(cmd.Names) == 0 && !alias.newer(to):
		p.say(c.Object(), finding.OK, finding.Ignored, name+" has nothing to roll back.", "")
	default:
		if why, next := p.whyNoRollback(c, to); why != "" {
			p.say(c.Object(), finding.Attention, finding.RollbackRefused, name+" was not rolled back: "+why+".", next)
			return
		}
		step := p.pinStep(c, to, finding.RolledBack, "back to")
		step.Marks.Left = appendNew(m.Left, alias.release())
		step.Marks.Joined = slices.DeleteFunc(m.Joined, func(b Boot) bool { return b.release().newer(to) })
		stays := fmt.Sprintf(" It stays there until a release after %s comes, or it is adopted again.", alias.Version())
		step.Finding.Message, step.Done = step.Finding.Message+stays, step.Done+stays
		p.Steps = append(p.Steps, step)
	}
}

func (p *planner) whyNoRollback(c Class, to Alias) (why, next string) {
	alias := c.Alias()
	another := "Name an earlier release:\n" + p.command("rollback", c.Meta.Name, "--to", "VERSION")
	switch {
	case !alias.movable():
		return "it selects " + c.selector() + ", and amiferry moves only al2023 and bottlerocket pins", "Edit the class where it is defined."
	case to == "":
		return "amiferry did not give it " + string(alias) + ", so it knows of no release before", another
	case !alias.newer(to):
		return fmt.Sprintf("%s is not a release before %s", to, alias), another
	case c.tracker() != "":
		return c.tracker() + " owns it, and a patch that is undone replaces its nodes twice", editFor(c, to.spelledLike(alias))
	}
	switch images, _ := p.images(to); {
	case len(images) == 0:
		return fmt.Sprintf("%s has no image for Kubernetes %s in %s", to, p.Kubernetes, p.Region), another
	case c.shortfall(images) != "":
		return fmt.Sprintf("%s has %s", to, c.shortfall(images)), another
	case p.denies(to):
		return string(to) + " is in deny", another
	case !p.Advice[to.Family()].allows(to):
		return string(to) + " was recalled, or is ahead of what AWS recommends", another
	}
	return "", ""
}

func (p *planner) release(c Class) {
	name := c.Meta.Name
	marked := slices.ContainsFunc(slices.Collect(maps.Keys(Marks{}.annotations())), func(key string) bool { return c.Meta.Annotations[key] != "" })
	if !marked {
		p.say(c.Object(), finding.OK, finding.Released, name+" has none of amiferry's marks.", "")
		return
	}
	stays := " It keeps " + c.selector() + ", and no node drifts."
	p.Steps = append(p.Steps, Step{
		Class: c, Done: "amiferry removed its marks from " + name + "." + stays,
		Finding: finding.Finding{Object: c.Object(), State: finding.Planned, Reason: finding.Released, Message: "amiferry will remove its marks from " + name + "." + stays},
	})
}
