package ledger

import (
	"context"
	"encoding/json"
	"maps"
	"path"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
)

// Earlier releases kept a file for each access key, and the name does not show whose key that was.
var (
	// actorAccount finds the account of whoever made a change in a file's history.
	actorAccount = regexp.MustCompile(`"actor":"arn:[\w-]+:(?:iam|sts)::(\d{12}):`)
	// sharedKinds hold verdicts and recalls under names that mean the same in every account.
	sharedKinds = []string{"trials", "recommended"}
	// mergedKinds grow over time, so that the newest file need not have all that an older one knows.
	mergedKinds = append([]string{"karpenter", "notified"}, sharedKinds...)
)

// takeIn adds to an account's file what the files of single access keys hold, once for each.
// They are left in place, since another account may need them too.
func (f File) takeIn(ctx context.Context, account, ofThisKey string) error {
	own, _ := f.Path()
	others, _ := filepath.Glob(filepath.Join(filepath.Dir(own), "ledger-*.json"))
	content, _ := f.read()
	isNew := func(content fileContent, other string) bool {
		return other != own && !slices.Contains(content.TakenIn, filepath.Base(other))
	}
	if !slices.ContainsFunc(others, func(other string) bool { return isNew(content, other) }) {
		return nil
	}
	return f.locked(ctx, func(_ string, content fileContent) error {
		items := map[key]fileItem{}
		for _, item := range content.Items {
			items[key{item.Kind, item.Name}] = item
		}
		for _, other := range others {
			if !isNew(content, other) {
				continue
			}
			old, err := fileAt(other).read()
			if err != nil {
				continue // it may yet be restored
			}
			content.TakenIn = append(content.TakenIn, filepath.Base(other))
			for _, item := range old.itemsOf(account, other == ofThisKey) {
				k := key{item.Kind, item.Name}
				items[k] = items[k].merged(item)
			}
		}
		content.Items = slices.SortedFunc(maps.Values(items), byItemKey)
		return f.write(own, content)
	})
}

// itemsOf picks what belongs to an account from a file of one access key.
func (c fileContent) itemsOf(account string, ofThisKey bool) []fileItem {
	if c.ByAccount {
		return nil
	}
	owner := ""
	for _, item := range c.Items {
		if m := actorAccount.FindSubmatch(item.Body); m != nil {
			owner = string(m[1])
		}
	}
	return slices.DeleteFunc(c.Items, func(item fileItem) bool {
		return !ofThisKey && owner != account && (owner != "" || !slices.Contains(sharedKinds, path.Base(item.Kind)))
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
