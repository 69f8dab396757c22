package main

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/job/inventory"
)

// nodeRow is one instance in JSON and CSV. What is not known is empty.
type nodeRow struct {
	Account    string `json:"account"`
	Region     string `json:"region"`
	Cluster    string `json:"cluster"`
	Group      string `json:"group"`
	Instance   string `json:"instance"`
	Launched   string `json:"launched"`
	Image      string `json:"image"`
	ImageName  string `json:"imageName"`
	Release    string `json:"release"`
	ImageBuilt string `json:"imageBuilt"`
	AgeDays    *int   `json:"ageDays"`
	Newest     string `json:"newest"`
}

var nodeColumns = []string{"account", "region", "cluster", "group", "instance", "launched", "image", "imageName", "release", "imageBuilt", "ageDays", "newest"}

func rowOf(n inventory.Node, now time.Time) nodeRow {
	r := nodeRow{
		Account: n.Account, Region: n.Region, Cluster: n.Cluster, Group: n.Group, Instance: n.Instance, Launched: timeCell(n.Launched),
		Image: n.Image.ID, ImageName: n.Image.Name, Release: n.Image.Release, ImageBuilt: timeCell(n.Image.Built), Newest: n.Image.Newest,
	}
	if days, known := n.Image.Days(now); known {
		r.AgeDays = &days
	}
	return r
}

func (r nodeRow) cells() []string {
	var days string
	if r.AgeDays != nil {
		days = strconv.Itoa(*r.AgeDays)
	}
	return []string{r.Account, r.Region, r.Cluster, r.Group, r.Instance, r.Launched, r.Image, r.ImageName, r.Release, r.ImageBuilt, days, r.Newest}
}

func (a *app) printNodes(s survey, limit ageLimit, now time.Time) error {
	a.warnOfUnread(s)
	notes := slices.Concat(undatedNotes(s.Nodes), inPlaceNote(s.Nodes))
	if s.byDefault {
		notes = append(notes, "Only "+s.where()+" was asked. --all-regions looks everywhere.")
	}
	printNotes := func(w io.Writer) {
		for _, line := range append(notes, summary(s, limit, now)) {
			fmt.Fprint(w, finding.Wrap("", finding.Plain(line), a.width()))
		}
	}
	if a.output == formatText {
		a.printGroups(s.Nodes, limit, now)
		printNotes(a.stdout)
		return nil
	}
	if limit.given || a.output == formatCSV { // the rows alone would not say what they leave out, or why it exits 2
		defer printNotes(a.stderr)
	}
	rows := make([]nodeRow, len(s.Nodes))
	for i, n := range s.Nodes {
		rows[i] = rowOf(n, now)
	}
	if a.output == formatJSON {
		return a.printJSON(struct {
			Schema int           `json:"schema"`
			Nodes  []nodeRow     `json:"nodes"`
			Unread []unreadPlace `json:"unread"`
		}{finding.Schema, rows, s.unread()})
	}
	table := make([][]string, len(rows))
	for i, r := range rows {
		table[i] = r.cells()
	}
	return a.printCSV(nodeColumns, table)
}

// printGroups prints a row for each cluster, group and image. It has a column for the account or region only if those vary.
func (a *app) printGroups(nodes []inventory.Node, limit ageLimit, now time.Time) {
	if len(nodes) == 0 {
		return
	}
	manyAccounts := slices.ContainsFunc(nodes, func(n inventory.Node) bool { return n.Account != nodes[0].Account })
	manyRegions := slices.ContainsFunc(nodes, func(n inventory.Node) bool { return n.Region != nodes[0].Region })
	line := func(account, region string, cells ...string) []string {
		if manyRegions {
			cells = slices.Insert(cells, 0, region)
		}
		if manyAccounts {
			cells = slices.Insert(cells, 0, account)
		}
		return cells
	}
	var rows [][]string
	for _, group := range inventory.ByGroup(nodes) {
		n, age := group[0], "unknown"
		if days, known := n.Image.Days(now); known {
			age = fmt.Sprintf("%dd", days)
		}
		if limit.exceededBy(n, now) {
			age += " (over)"
		}
		rows = append(rows, line(n.Account, n.Region, n.Cluster, cmp.Or(n.Group, "-"), strconv.Itoa(len(group)), n.Image.ID, cmp.Or(n.Image.Release, "-"), age, cmp.Or(n.Image.Newest, "-")))
	}
	a.printTable(line("ACCOUNT", "REGION", "CLUSTER", "GROUP", "NODES", "IMAGE", "RELEASE", "AGE", "NEWEST"), rows)
	fmt.Fprintln(a.stdout)
}

func undatedNotes(nodes []inventory.Node) (notes []string) {
	noted := map[string]bool{}
	for _, n := range nodes {
		if img := n.Image; img.Built.IsZero() && !noted[img.ID] {
			notes, noted[img.ID] = append(notes, fmt.Sprintf("The age of %s is unknown: %s.", img.ID, img.Undated)), true
		}
	}
	return notes
}

func inPlaceNote(nodes []inventory.Node) []string {
	var systems []string
	for _, n := range nodes {
		if s := n.UpdatesInPlace(); s != "" && !slices.Contains(systems, s) {
			systems = append(systems, s)
		}
	}
	if len(systems) == 0 {
		return nil
	}
	return []string{"These are boot images. " + strings.Join(systems, " and ") + " can update a node in place, so it may run something newer."}
}

func summary(s survey, limit ageLimit, now time.Time) string {
	oldest, unknown, over := -1, 0, 0
	for _, n := range s.Nodes {
		if days, known := n.Image.Days(now); known {
			oldest = max(oldest, days)
		} else {
			unknown++
		}
		if limit.exceededBy(n, now) {
			over++
		}
	}
	words := fmt.Sprintf("%s of %s in %s.", finding.Count(len(s.Nodes), "node"), finding.Count(len(inventory.ByCluster(s.Nodes)), "cluster"), s.where())
	if len(s.Nodes) == 0 && len(s.Unread) > 0 { // a count would pass for an answer
		words = "No node could be listed."
	}
	if oldest >= 0 {
		words += fmt.Sprintf(" The oldest image is %s old.", finding.Count(oldest, "day"))
	}
	if unknown > 0 {
		words += fmt.Sprintf(" Of unknown age: %s.", finding.Count(unknown, "node"))
	}
	if limit.given && len(s.Nodes) > 0 {
		words += fmt.Sprintf(" Over %s: %s.", limit.Duration, finding.Count(over, "node"))
	}
	if why := limit.unproved(s); why != "" {
		words += " " + why
	}
	if len(s.Unread) > 0 {
		var places []string
		for _, u := range s.unread() {
			places = append(places, u.String())
		}
		words += " Not read in full: " + strings.Join(slices.Compact(places), ", ") + "."
	}
	return words
}
