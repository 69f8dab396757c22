package ledger

import (
	"context"
	"encoding/json"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
)

// Earlier releases kept a .json file for each account or access key, and the name does not show whose that was.
var (
	// actorAccount finds the account of whoever made a change in a file's history.
	actorAccount = regexp.MustCompile(`"actor":"arn:[\w-]+:(?:iam|sts)::(\d{12}):`)
	// sharedKinds hold verdicts and recalls under names that mean the same in every account.
	sharedKinds = []string{"trials", "recommended"}
	// mergedKinds grow over time, so that the newest file need not have all that an older one knows.
	mergedKinds = append([]string{"karpenter", "notified"}, sharedKinds...)
)

// takeIn adds to an account's file what the files of earlier releases hold, once for each. ours are those
// that are known to be the account's. All are left in place, since another account may need them too.
func (f *File) takeIn(ctx context.Context, account string, ours ...string) error {
	own, _ := f.Path()
	dir := filepath.Dir(own)
	names, _ := fs.Glob(os.DirFS(dir), "ledger-*.json") // the folder's own name is no pattern
	for _, name := range names {
		other := filepath.Join(dir, name)
		taken := func(j *journal) bool { return slices.Contains(j.takenIn, name) }
		if f.main.read(own) == nil && taken(&f.main) {
			continue
		}
		var old journal
		if err := old.read(other); err != nil && slices.Contains(ours, other) {
			return err
		} else if err != nil {
			continue // it may yet be restored
		}
		err := f.use(ctx, "", writing, func(_ string, j *journal) error {
			if taken(j) {
				return nil
			}
			items := itemsOf(old.all(), account, slices.Contains(ours, other))
			for i, item := range items {
				items[i] = j.get(item.Kind, item.Name).merged(item)
			}
			return j.write(own, batch{Items: items, TakenIn: []string{name}})
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// itemsOf picks what belongs to an account from an earlier release's file.
func itemsOf(items []fileItem, account string, ours bool) []fileItem {
	owner := ""
	for _, item := range items {
		if m := actorAccount.FindSubmatch(item.Body); m != nil {
			owner = string(m[1])
		}
	}
	return slices.DeleteFunc(items, func(item fileItem) bool {
		return !ours && owner != account && (owner != "" || !slices.Contains(sharedKinds, path.Base(item.Kind)))
	})
}

// merged is the newer of two items, with what only the older one knows if the kind calls for that.
func (a fileItem) merged(b fileItem) fileItem {
	if a.Expires.After(b.Expires) {
		a, b = b, a
	}
	var older, newer any
	if slices.Contains(mergedKinds, path.Base(b.Kind)) && json.Unmarshal(a.Body, &older) == nil && json.Unmarshal(b.Body, &newer) == nil {
		b.Body, _ = json.Marshal(union(older, newer)) // parsed JSON
	}
	b.Version = max(a.Version, b.Version) + 1
	return b
}

// union joins two JSON values: objects by key, and lists by value. Otherwise the newer wins.
func union(older, newer any) any {
	switch newer := newer.(type) {
	case map[string]any:
		old, _ := older.(map[string]any)
		for k, v := range old {
			if have, ok := newer[k]; ok {
				v = union(v, have)
			}
			newer[k] = v
		}
	case []any:
		old, _ := older.([]any)
		return append(slices.DeleteFunc(old, func(v any) bool {
			return slices.ContainsFunc(newer, func(have any) bool { return reflect.DeepEqual(v, have) })
		}), newer...)
	}
	return newer
}
