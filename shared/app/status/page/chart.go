package page

import (
	"cmp"
	"slices"
	"time"

	"github.com/amiferry/amiferry/shared/app/status"
)

// chart is the workers by the age of their boot image.
type chart struct {
	Bars  []bar
	Nodes int
	// Median and Oldest are in days, among the Dated nodes.
	Dated, Median, Oldest int
	// Worst has the oldest image of each of a few clusters.
	Worst     []aged
	Uncounted folded[string]
}

type bar struct {
	Label string
	// Shade names its class in the style sheet.
	Shade string
	Nodes int
	// Width is in percent of the longest bar.
	Width int
	// from is the least age in days.
	from int
}

type aged struct {
	status.Aged
	Days int
}

func chartOf(ages status.Ages, now time.Time) chart {
	const worst = 6
	c := chart{Uncounted: fold(ages.Uncounted, 8), Bars: []bar{
		{Label: "under 30 days", Shade: "age1"}, {Label: "30 to 59 days", Shade: "age2", from: 30}, {Label: "60 to 89 days", Shade: "age3", from: 60},
		{Label: "90 to 179 days", Shade: "age4", from: 90}, {Label: "180 to 364 days", Shade: "age5", from: 180}, {Label: "a year or more", Shade: "age6", from: 365},
	}}
	var dated []aged
	for _, a := range ages.Images {
		if c.Nodes += a.Nodes; a.Built.IsZero() {
			continue
		}
		days := int(max(0, now.Sub(a.Built)) / (24 * time.Hour))
		i := len(c.Bars) - 1
		for c.Bars[i].from > days {
			i--
		}
		c.Bars[i].Nodes, c.Dated, dated = c.Bars[i].Nodes+a.Nodes, c.Dated+a.Nodes, append(dated, aged{a, days})
	}
	if c.Dated < c.Nodes {
		c.Bars = append(c.Bars, bar{Label: "age not known", Shade: "undated", Nodes: c.Nodes - c.Dated})
	}
	longest := slices.MaxFunc(c.Bars, func(a, b bar) int { return cmp.Compare(a.Nodes, b.Nodes) }).Nodes
	for i, b := range c.Bars {
		c.Bars[i].Width = percent(b.Nodes, longest)
	}

	slices.SortStableFunc(dated, func(a, b aged) int { return cmp.Compare(b.Days, a.Days) })
	older := 0
	for _, a := range dated {
		if 2*older < c.Dated {
			c.Median = a.Days
		}
		older, c.Oldest = older+a.Nodes, max(c.Oldest, a.Days)
		switch i := slices.IndexFunc(c.Worst, func(w aged) bool { return w.Cluster == a.Cluster }); {
		case i < 0 && len(c.Worst) < worst:
			c.Worst = append(c.Worst, a)
		case i >= 0 && c.Worst[i].Days == a.Days && c.Worst[i].Release == a.Release: // another group or architecture
			c.Worst[i].Nodes += a.Nodes
		}
	}
	return c
}

// percent rounds up, so that one node in a thousand still shows.
func percent(part, whole int) int { return max(0, 100*part+whole-1) / max(1, whole) }
