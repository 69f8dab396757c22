// Package upgrade compares what the code stores and prints with the fixtures in
// testdata/v1, which were recorded from the first release and are never edited.
// It is for tests only, and leaves running the code to them.
package upgrade

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/amiferry/amiferry/shared/sim/ec2sim"
)

// dir is resolved at start-up, because some tests change directory.
var dir, _ = filepath.Abs(filepath.Join("testdata", "v1"))

// freeText lists the keys whose values are sentences or random. Any text will do.
var freeText = []string{"message", "next", "error", "failure", "claim"}

// Names gives the values that differ from run to run, such as ids and ports, by
// name. A fixture has ${name} in place of each. A nil Names has none.
type Names map[string]string

// NameOf is "region/name", with the attempt added for a copy that is not the first.
func NameOf(img ec2sim.Image) string {
	name := img.Region + "/" + img.Name
	if attempt := img.Tags["amiferry:attempt"]; attempt != "" && attempt != "1" {
		name += "#" + attempt
	}
	return name
}

// AddImages adds the id of each image in the regions, under its NameOf.
func (n Names) AddImages(ec2 *ec2sim.Sim, regions ...string) {
	for _, region := range regions {
		for _, img := range ec2.Images(region) {
			n[NameOf(img)] = img.ID
		}
	}
}

// Read returns a fixture, with this run's values filled in.
func (n Names) Read(t testing.TB, fixture string) []byte {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(dir, fixture))
	must(t, err)
	for name, value := range n {
		data = []byte(strings.ReplaceAll(string(data), "${"+name+"}", value))
	}
	return data
}

// Load decodes a JSON fixture.
func (n Names) Load(t testing.TB, fixture string, into any) {
	t.Helper()
	must(t, json.Unmarshal(n.Read(t, fixture), into))
}

// Check fails the test unless the JSON of value has all that a fixture has. It
// may have more keys and list items, in any order, and other sentences and times.
// retired has the ends of the paths that it need not have.
func (n Names) Check(t testing.TB, fixture string, value any, retired ...string) {
	t.Helper()
	data, err := json.Marshal(value)
	must(t, err)
	var got, want any
	must(t, json.Unmarshal(data, &got))
	n.Load(t, fixture, &want)
	lost := slices.DeleteFunc(missing("", want, got), func(line string) bool {
		return slices.ContainsFunc(retired, func(end string) bool { return strings.Contains(line, end+": ") })
	})
	if len(lost) > 0 {
		t.Errorf("version 1 had this in %s:\n%s\ngot: %.4000s", fixture, strings.Join(lost, "\n"), data)
	}
}

// missing describes each part of want that got lacks.
func missing(path string, want, got any) (lost []string) {
	switch want := want.(type) {
	case map[string]any:
		if got, ok := got.(map[string]any); ok {
			for _, key := range slices.Sorted(maps.Keys(want)) {
				if text, _ := got[key].(string); text == "" || !slices.Contains(freeText, key) {
					lost = append(lost, missing(path+"."+key, want[key], got[key])...)
				}
			}
			return lost
		}
	case []any:
		if got, ok := got.([]any); ok {
			for i, item := range want {
				if !slices.ContainsFunc(got, func(other any) bool { return len(missing("", item, other)) == 0 }) {
					lost = append(lost, fmt.Sprintf("%s[%d]: %v", path, i, item))
				}
			}
			return lost
		}
	case string:
		got, _ := got.(string)
		var wantObject, gotObject map[string]any // some annotations hold JSON
		if json.Unmarshal([]byte(want), &wantObject) == nil && wantObject != nil && json.Unmarshal([]byte(got), &gotObject) == nil {
			return missing(path, wantObject, gotObject)
		}
		if want == got || isTime(want) && isTime(got) {
			return nil
		}
	default:
		if want == got {
			return nil
		}
	}
	return []string{fmt.Sprintf("%s: %v (now %v)", path, want, got)}
}

func isTime(text string) bool {
	_, err := time.Parse(time.RFC3339, text)
	return err == nil
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
