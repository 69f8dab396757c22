package editing_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/text"

	"github.com/amiferry/amiferry/shared/app/editing"
	"github.com/amiferry/amiferry/shared/cluster"
	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/job/gitops"
)

func change(object string, nodes int, ranIn ...string) editing.Change {
	return editing.Change{Places: []gitops.Place{{Path: "envs/shop.yaml", Line: 3}}, Proposal: cluster.Proposal{
		Object: object, From: "al2023@v20260707", To: "al2023@v20260714", FromRelease: "v20260707", ToRelease: "v20260714",
		Built: time.Date(2026, 7, 15, 23, 0, 0, 0, time.UTC), RanIn: ranIn, Replaces: nodes,
	}}
}

func TestMarkdown(t *testing.T) {
	r := editing.Report{
		Cluster: "shop", Changes: []editing.Change{change("ec2nodeclass/default", 5, "lab", "test"), change("ec2nodeclass/gpu", 2, "lab")},
		Findings: []finding.Finding{
			{Object: "ec2nodeclass/default", State: finding.Changed, Reason: finding.ManifestEdited},
			{Object: "ec2nodeclass/fine", State: finding.OK, Reason: finding.ImageInOrder},
			{Object: "ec2nodeclass/old", State: finding.Attention, Reason: finding.EditByHand, Message: "Not found.", Next: "One.\nTwo."},
		},
	}
	want := strings.ReplaceAll(`## Boot images of 'shop'

This changes the image of 2 objects. Once it is synced, **7 nodes will be replaced.**

**It is not complete:** see "Left to do" below.

### From 'v20260707' to 'v20260714'

- Old image: 'al2023@v20260707'
- New image: 'al2023@v20260714'
- Built: 2026-07-15
- Clusters where it has given a Ready node: 'lab'
- Nodes that will be replaced: 7
- Objects:
  - 'ec2nodeclass/default' at 'envs/shop.yaml:3'
  - 'ec2nodeclass/gpu' at 'envs/shop.yaml:3'

### Left to do

- 'ec2nodeclass/old', EditByHand: 'Not found.'
  - 'One.'
  - 'Two.'
`, "'", "`")
	if diff := cmp.Diff(want, r.Markdown()); diff != "" {
		t.Error(diff)
	}
}

func TestMarkdownCallsARepairNoChangeOfRelease(t *testing.T) {
	repair := change("machineset/worker", 0)
	repair.FromRelease = repair.ToRelease
	if got := (editing.Report{Changes: []editing.Change{repair}}).Markdown(); !strings.Contains(got, "### Another image of the same release, `v20260714`\n") {
		t.Error(got)
	}
}

// outsideCode gives the structure of a document, and its text but for what is in code spans.
func outsideCode(t *testing.T, body string) string {
	var out strings.Builder
	root := goldmark.New(goldmark.WithExtensions(extension.GFM)).Parser().Parse(text.NewReader([]byte(body)))
	err := ast.Walk(root, func(n ast.Node, entering bool) (ast.WalkStatus, error) {
		if words, ok := n.(*ast.Text); ok && entering {
			out.Write(words.Value([]byte(body)))
		} else if entering {
			fmt.Fprintf(&out, "\n%s ", n.Kind())
		}
		if n.Kind() == ast.KindCodeSpan {
			return ast.WalkSkipChildren, nil
		}
		return ast.WalkContinue, nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func TestNamesAndMessagesStayText(t *testing.T) {
	with := func(s string) string {
		c := editing.Change{Places: []gitops.Place{{Path: s}}, Proposal: cluster.Proposal{Object: s, From: s, To: s, FromRelease: s, ToRelease: s, RanIn: []string{s}, Cost: s}}
		f := finding.Finding{Object: s, State: finding.Attention, Reason: finding.EditByHand, Message: s, Next: strings.ReplaceAll(s, "\n", "\r")}
		return outsideCode(t, editing.Report{Cluster: s, Changes: []editing.Change{c}, Findings: []finding.Finding{f}}.Markdown())
	}
	for _, s := range []string{
		"@team closes #1 https://example.com", "![a](b) <img src=x> <!--", "`a` **b**", "`", "``` a", "a ``", "a\n\n# b\n- [ ] c", "a\\", "| a | b |", " ", "\x1b[2J\u202e",
		strings.Repeat("é`", 2000),
	} {
		if diff := cmp.Diff(with("plain"), with(s)); diff != "" {
			t.Errorf("%.40q changes the document:\n%s", s, diff)
		}
	}
}

func TestMarkdownFitsAPullRequest(t *testing.T) {
	var r editing.Report
	for i := range 1000 {
		c := change(fmt.Sprint("ec2nodeclass/c", i), 1)
		c.From += fmt.Sprint(i)
		r.Changes = append(r.Changes, c)
	}
	if body := r.Markdown(); len(body) > 65_536 || !strings.Contains(body, "1000 nodes") || !strings.Contains(body, "The rest is too long") {
		t.Errorf("the body has %d bytes, and starts %.200q", len(body), body)
	}
}
