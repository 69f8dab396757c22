package page

import (
	"cmp"
	"fmt"
	"strings"

	g "maragu.dev/gomponents"
	h "maragu.dev/gomponents/html"

	"github.com/amiferry/amiferry/shared/app/history"
	"github.com/amiferry/amiferry/shared/app/status"
	"github.com/amiferry/amiferry/shared/finding"
)

func (v view) findings() g.Node {
	return g.If(len(v.Causes) > 0, h.Section(h.ID("findings"),
		h.H2(text(choose(v.Attention+v.Warnings > 0, "What needs a person", "What is not settled"))),
		g.Map(v.Causes, cause.markup),
	))
}

func (c cause) markup() g.Node {
	entry := func(f finding.Group) g.Node {
		return h.Div(h.Class("finding"),
			h.P(g.If(f.Heading() != "", g.Group{h.B(text(f.Heading())), text(" ")}), mono(f.Object)),
			h.P(text(f.Message)),
			g.If(len(f.Others) > 0, aside(f.Likewise())),
			g.If(f.Next != "", h.Pre(g.Text(f.Plain().Next))),
		)
	}
	return h.Article(h.Class("cause "+choose(c.Silenced, "silenced", string(c.State))),
		h.H3(
			h.Span(h.Class("sign"), text(string(c.State)+choose(c.Silenced, ", silenced", ""))),
			text(" "+string(c.Reason)), g.If(c.Count > 1, small(status.Count(c.Count, "finding"))),
		),
		h.Div(g.Map(c.Shown, entry), more(len(c.Folded), ", in "+places(c.Folded), g.Map(c.Folded, entry))),
	)
}

func (v view) releases() g.Node {
	unknown := func(r status.Rollout) g.Node {
		return h.P(h.Class("aside"), h.B(text(r.Cluster)), text(" is not known for sure: "+r.Unknown+"."))
	}
	return h.Section(h.ID("releases"),
		h.H2(text("Releases"), small("worker nodes on each, and what holds the rest")),
		g.Map(v.Lines, line.markup),
		g.If(len(v.Lines) == 0, aside("No cluster has told of a release.")),
		g.Map(v.Unknown.Shown, unknown),
		more(len(v.Unknown.Folded), "", g.Map(v.Unknown.Folded, unknown)),
	)
}

func (l line) markup() g.Node {
	return h.Div(h.Class("line"),
		h.H3(text(l.Name), small(status.Count(l.Clusters, "cluster")), g.Map(l.Tally, func(n note) g.Node { return g.Group{text(" "), n.markup()} })),
		l.Shown.markup(),
		more(len(l.Folded.Rows), " clusters", l.Folded.markup()),
	)
}

func (t table) markup() g.Node {
	head := func(c column) g.Node { return h.Th(mono(c.Title), small(status.Count(c.Nodes, "node"))) }
	cell := func(shares []share) g.Node { return h.Td(g.Map(shares, share.markup)) }
	return h.Table(h.Class("matrix"),
		h.THead(h.Tr(h.Th(text("Cluster")), g.Map(t.Columns, head))),
		g.Map(t.Rows, func(r row) g.Node { return h.Tr(rowHead(r.Cluster), g.Map(r.Cells, cell)) }),
	)
}

func (s share) markup() g.Node {
	return h.Div(h.Class("share "+s.Tone().String()),
		h.Span(h.Class("version mono"+choose(s.Shared, " shared", "")), text(s.Version)),
		g.Map(s.Notes, note.markup),
		g.If(s.Nodes > 0 || s.Tone() <= settled, g.Group{
			h.Span(h.Class("tally"), h.B(number(s.Nodes)), text(" of "), number(s.Total)),
			h.Span(h.Class("meter"), h.I(width(s.Percent()))),
		}),
	)
}

func (n note) markup() g.Node {
	return sign(n.Tone, n.Text+choose(n.Machines != "", " ("+n.Machines+")", ""))
}

func (c chart) ages() g.Node {
	barRow := func(b bar) g.Node {
		return h.Tr(rowHead(b.Label), h.Td(h.Div(g.If(b.Nodes > 0, h.I(h.Class(b.Shade), width(b.Width))), h.Span(number(b.Nodes)))))
	}
	oldestRow := func(a aged) g.Node {
		return h.Tr(rowHead(a.Cluster), h.Td(h.Class("mono"), text(cmp.Or(a.Release, a.Image))), h.Td(number(a.Nodes)), h.Td(number(a.Days)))
	}
	return h.Section(h.ID("ages"),
		h.H2(text("Nodes by image age"), small("a copy is as old as its source")),
		g.If(c.Nodes > 0, g.Group{
			h.Div(h.Class("pair"),
				h.Table(h.Class("chart"), h.Aria("label", "Worker nodes by the age of their boot image"), g.Map(c.Bars, barRow)),
				g.If(len(c.Worst) > 0, h.Table(h.Class("oldest"), columnHeads("Oldest in", "Release", "Nodes", "Days"), g.Map(c.Worst, oldestRow))),
			),
			aside("This is the boot image. OKD and Bottlerocket can update a node in place."),
		}),
		g.If(len(c.Uncounted.Shown) > 0, aside("No nodes were found for "+strings.Join(c.Uncounted.Shown, ", ")+".")),
		more(len(c.Uncounted.Folded), "", aside(strings.Join(c.Uncounted.Folded, ", "))),
		g.If(c.Nodes+len(c.Uncounted.Shown) == 0, aside("There are no worker nodes.")),
	)
}

func (v view) controls() g.Node {
	entry := func(c status.Control) g.Node {
		until := "it is undone"
		if c.Until != nil {
			until = when(*c.Until)
		}
		return h.Article(h.Class("control"),
			h.H3(text(string(c.Kind)+" "), mono(c.Target), small(choose(c.Cluster != "", "in "+c.Cluster, "everywhere"))),
			h.Div(h.P(h.Q(text(c.Comment))), h.P(h.Class("aside"), h.Span(who(c.Actor)), text(", "+when(c.At)+" · until "+until))),
		)
	}
	return h.Section(h.ID("controls"),
		h.H2(text("Controls in force")),
		g.Map(v.Controls, entry),
		g.If(len(v.Controls) == 0 && !v.ControlsUnread, aside("None.")),
		g.If(v.ControlsUnread, aside("The controls could not be read, so some may be missing here.")),
	)
}

func (v view) changes() g.Node {
	entry := func(c history.Change) g.Node {
		isControl := c.Control.Kind != ""
		return h.Tr(
			h.Td(text(when(c.At))), rowHead(cmp.Or(c.Cluster, c.Mirror, choose(isControl, "everywhere", ""))), h.Td(text(string(c.Reason))),
			h.Td(g.If(!isControl, g.Group{mono(c.Object), h.Br()}), h.Span(h.Class("aside"), text(status.Detail(c, "→")))),
			h.Td(who(c.Actor)),
		)
	}
	rest := h.Small(text(fmt.Sprintf("the last %d; ", len(v.Changes))), h.Code(text("amiferry history")), text(" lists them all"))
	return h.Section(h.ID("changes"),
		h.H2(text("Recent changes"), g.If(v.MoreChanges, g.Group{text(" "), rest})),
		g.If(len(v.Changes) > 0, h.Table(h.Class("changes"), columnHeads("Time", "In", "Reason", "Change", "By"), g.Map(v.Changes, entry))),
		g.If(len(v.Changes) == 0 && !v.HistoryUnread, aside("None.")),
		g.If(v.HistoryUnread, aside("The history could not be read in full.")),
	)
}
