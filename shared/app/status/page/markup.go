package page

import (
	"cmp"
	"fmt"
	"path"
	"strings"
	"time"

	g "maragu.dev/gomponents"
	h "maragu.dev/gomponents/html"

	"github.com/amiferry/amiferry/shared/app/status"
	"github.com/amiferry/amiferry/shared/finding"
)

func (v view) document() g.Node {
	return h.Doctype(h.HTML(h.Lang("en"),
		h.Head(
			h.Meta(h.Charset("utf-8")),
			h.Meta(g.Attr("http-equiv", "Content-Security-Policy"), h.Content("default-src 'none'; style-src 'unsafe-inline'; img-src data:")),
			h.Meta(h.Name("viewport"), h.Content("width=device-width, initial-scale=1")),
			h.Link(h.Rel("icon"), h.Href("data:,")),
			h.TitleEl(text("amiferry status, "+when(v.At)+" UTC")),
			h.StyleEl(g.Raw(style)),
		),
		h.Body(
			h.Header(
				h.P(h.Class("masthead"), h.B(text("amiferry status")), text(" "), h.Span(text(when(v.At)+" UTC"))),
				h.H1(text(v.headline()), g.If(v.Attention > 0 && v.Warnings > 0, h.Span(text(", with "+status.Count(v.Warnings, "warning"))))),
				v.figures(),
			),
			h.Main(v.findings(), v.releases(), v.Chart.ages(), v.controls(), v.changes()),
			h.Footer(
				text("A release has joined once it has given a Ready node: "), sign(settled, "the cluster's newest"), text(", or "), sign(earlier, "another"), text("."), h.Br(),
				text("Times are in UTC, unless they name a zone. This page does not update itself: run "), h.Code(text("amiferry status -o html")), text(" again."),
			),
		),
	))
}

func (v view) headline() string {
	switch {
	case v.Attention > 0:
		return status.Count(v.Attention, "finding") + choose(v.Attention == 1, " needs", " need") + " a person"
	case v.Warnings > 0:
		return status.Count(v.Warnings, "warning") + " to look at"
	case v.Unread > 0:
		return "Not everything could be read"
	case v.Planned > 0:
		return status.Count(v.Planned, "change") + choose(v.Planned == 1, " is", " are") + " planned, and not yet made"
	case len(v.Causes) > 0:
		return "All that needs a person is silenced"
	}
	return "Nothing needs a person"
}

func (v view) figures() g.Node {
	figure := func(name string, n int, unit string) g.Node {
		return h.Div(h.Dt(text(name)), h.Dd(number(n), small(unit)))
	}
	days := func(name string, n int) g.Node {
		return g.If(v.Chart.Dated > 0, figure(name, n, choose(n == 1, "day", "days")))
	}
	return h.Dl(h.Class("figures"),
		figure("Clusters", v.Clusters, ""),
		figure("Worker nodes", v.Chart.Nodes, choose(len(v.Ages.Uncounted) > 0, "or more", "")),
		days("Median image age", v.Chart.Median),
		days(choose(v.Chart.Dated < v.Chart.Nodes, "Oldest dated image", "Oldest image"), v.Chart.Oldest),
		figure("Controls in force", len(v.Controls), choose(v.ControlsUnread, "or more", "")),
	)
}

// text is how all words reach the page: escaped, and with no control or direction characters.
func text(s string) g.Node { return g.Text(finding.Plain(s)) }

func number(n int) g.Node { return text(status.Number(n)) }

func mono(s string) g.Node { return h.Span(h.Class("mono"), text(s)) }

func small(s string) g.Node { return g.If(s != "", g.Group{text(" "), h.Small(text(s))}) }

func aside(s string) g.Node { return h.P(h.Class("aside"), text(s)) }

func sign(t tone, s string) g.Node { return h.Span(h.Class("sign "+t.String()), text(s)) }

func width(percent int) g.Node { return h.Style(fmt.Sprintf("width: %d%%", percent)) }

func rowHead(s string) g.Node { return h.Th(h.Scope("row"), text(s)) }

func columnHeads(titles ...string) g.Node {
	return h.THead(h.Tr(g.Map(titles, func(s string) g.Node { return h.Th(text(s)) })))
}

// more folds away n items, if there are any.
func more(n int, which string, items g.Node) g.Node {
	return g.If(n > 0, h.Details(h.Summary(text(fmt.Sprint(n, " more", which))), items))
}

// who shortens an ARN to its last part, which names the person or the function.
func who(actor string) g.Node {
	return g.Group{h.Title(finding.Plain(actor)), text(path.Base(cmp.Or(actor[strings.LastIndex(actor, ":")+1:], "not known")))}
}

func when(t time.Time) string { return t.UTC().Format("2 Jan 2006, 15:04") }

func choose(condition bool, yes, no string) string {
	if condition {
		return yes
	}
	return no
}
