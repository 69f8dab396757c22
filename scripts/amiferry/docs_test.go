package main

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/amiferry/amiferry/shared/app/fleet"
	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/sim/okdsim"
	"github.com/amiferry/amiferry/shared/sim/programs"
	"github.com/amiferry/amiferry/shared/sim/rig"
)

// manual returns the text of the README and of each page, by path.
func manual(t *testing.T) map[string]string {
	root := programs.Root(t)
	pages, _ := filepath.Glob(filepath.Join(root, "docs/*/*.md"))
	texts := map[string]string{}
	for _, page := range append(pages, filepath.Join(root, "docs/changelog.md"), filepath.Join(root, "README.md")) {
		text, err := os.ReadFile(page)
		programs.Must(t, err)
		texts[page] = string(text)
	}
	return texts
}

// eachMatch gives check the first group of every match in the manual, and fails if there is none.
func eachMatch(t *testing.T, pattern string, check func(page, match string) error) {
	count := 0
	for page, text := range manual(t) {
		for _, m := range regexp.MustCompile(pattern).FindAllStringSubmatch(strings.ReplaceAll(text, "\\\n", ""), -1) {
			if count++; check(page, m[1]) != nil {
				t.Errorf("%s: %v, in:\n%s", filepath.Base(page), check(page, m[1]), m[1])
			}
		}
	}
	if count == 0 {
		t.Errorf("nothing in the docs matches %s", pattern)
	}
}

func TestExampleConfigsParse(t *testing.T) {
	eachMatch(t, "(?s)```yaml\n((?: *#[^\n]*\n)* *(?:version|region|x-\\w+|clusters|mirrors|copies|notify|network|allowedOwners):.*?) *```", func(page, text string) error {
		_, err := config.Parse(page, []byte(text))
		return err
	})
}

func TestExamplePayloadsRun(t *testing.T) {
	cfg, err := config.Parse("test", []byte("mirrors: {name: scos, source: {stream: 'https://example.com/s'}, regions: eu-west-1}"))
	programs.Must(t, err)
	r := rig.New(cfg)
	release, err := okdsim.Publish(r.EC2, okdsim.Stream("10.0.20251103-0"))
	programs.Must(t, err)
	r.Web.Serve("/s", release.JSON)
	eachMatch(t, `(\{"(?:sourceImageId|mirror)":[^{}]*\})`, func(_, payload string) error {
		_, err := r.Copy(t.Context(), []byte(payload))
		return err
	})
}

func TestExampleCommandsParse(t *testing.T) {
	eachMatch(t, `(?m)(?:^ *|^\$ |\| )amiferry ([a-z][^#>|\n]*)`, func(_, line string) error {
		if strings.Contains(line, "[") || strings.HasSuffix(strings.TrimSpace(line), ".") || strings.Count(line, " ") > 0 && !strings.Contains(line, " -") {
			return nil // a synopsis, a sentence, or nothing to get wrong but the name
		}
		root := (&app{}).rootCommand()
		root.InitDefaultCompletionCmd()
		cmd, args, err := root.Find(strings.Fields(line))
		if err != nil {
			return err
		}
		return cmd.ParseFlags(args)
	})
}

func TestLinksResolve(t *testing.T) {
	eachMatch(t, `\]\(([^):]+)\)`, func(page, link string) error {
		file, anchor, _ := strings.Cut(link, "#")
		if file != "" {
			page = filepath.Join(filepath.Dir(page), file)
		}
		if _, err := os.Stat(page); err != nil || anchor == "" {
			return err
		}
		text, err := os.ReadFile(page)
		programs.Must(t, err)
		if !regexp.MustCompile(`(?im)^#+ ` + strings.ReplaceAll(regexp.QuoteMeta(anchor), "-", "[- ]") + `$`).Match(text) {
			return fmt.Errorf("%s has no such heading", filepath.Base(page))
		}
		return nil
	})
}

func TestQuotedOutputIsWhatTheDemoPrints(t *testing.T) {
	var stdout, stderr strings.Builder
	stories := [][]string{{"demo"}}
	for _, story := range (&app{}).demoCommand().Commands() {
		stories = append(stories, []string{"demo", story.Name()})
	}
	for _, story := range stories {
		if status := (&app{stdout: &stdout, stderr: &stderr}).run(t.Context(), story); status != exitDone {
			t.Fatalf("%v ended with status %d: %s", story, status, &stderr)
		}
	}
	// The demo puts a bar before each line of a notification.
	printed := regexp.MustCompile(`(?m)^\| ?`).ReplaceAllString(stdout.String(), "")
	eachMatch(t, "(?s)<!-- from the demo -->\n```text\n(.*?)\n```", func(_, block string) error {
		return printedInOrder(printed, block)
	})
}

// printedInOrder checks shown output, which may leave out lines and may show a gap as "...".
func printedInOrder(printed, shown string) error {
	rest := strings.Split(printed, "\n")
	for line := range strings.SplitSeq(shown, "\n") {
		if line == "..." {
			continue
		}
		at := slices.Index(rest, line)
		if at < 0 {
			return fmt.Errorf("%q is not printed, or not in this order", line)
		}
		rest = rest[at+1:]
	}
	return nil
}

func TestTheManualListsTheRightsThatAreGranted(t *testing.T) {
	page, err := os.ReadFile(filepath.Join(programs.Root(t), "docs/reference/security.md"))
	programs.Must(t, err)
	for _, r := range fleet.Rights(config.Cluster{Mode: config.Follow}) {
		listed := slices.ContainsFunc(strings.Split(string(page), "\n"), func(line string) bool {
			return strings.HasPrefix(line, "| "+r.Resource.Plural+" ") && strings.Contains(line, r.Name) && strings.HasSuffix(line, "| "+strings.Join(r.Verbs, ", ")+" |")
		})
		if !listed {
			t.Errorf("the table in security.md lacks %+v", r)
		}
	}
}
