package ledger

import (
	"encoding/json"
	"slices"
	"time"
)

// fileContent is what a File holds.
type fileContent struct {
	// Nonce is new with each write, and comes first. An earlier release drops it.
	Nonce  string `json:"nonce,omitempty"`
	Schema int    `json:"schema"`
	// Items are in the order of their keys.
	Items []fileItem `json:"items,omitempty"`
	// ByAccount is set in a file that serves all of one account's credentials. TakenIn names the other files that it has been given.
	ByAccount bool     `json:"byAccount,omitempty"`
	TakenIn   []string `json:"takenIn,omitempty"`
}

type fileItem struct {
	Item
	Expires time.Time `json:"expires"`
	// encoded is the item as it was last written.
	encoded []byte
}

func (item fileItem) expired() bool { return !item.Lasting && time.Now().After(item.Expires) }

func byItemKey(a, b fileItem) int { return byKey(a.Item, b.Item) }

// find gives an item's place, or the place that it would have.
func (c fileContent) find(kind, name string) (int, bool) {
	return slices.BinarySearchFunc(c.Items, fileItem{Item: Item{Kind: kind, Name: name}}, byItemKey)
}

// with is a copy that holds the next version of an item.
func (c fileContent) with(item Item) (fileContent, error) {
	i, found := c.find(item.Kind, item.Name)
	stored, after := int64(0), i
	if found {
		if after++; !c.Items[i].expired() {
			stored = c.Items[i].Version
		}
	}
	if stored != item.Version-1 {
		return c, ErrConflict
	}
	c.Items = slices.Concat(c.Items[:i], []fileItem{{Item: item, Expires: item.expiry()}}, c.Items[after:])
	return c, nil
}

// encode notes each item's JSON in c.Items. A write changes one item of
// thousands, and encoding the others again would be most of its cost.
func (c fileContent) encode() ([]byte, error) {
	items, size := c.Items, 0
	c.Items = nil
	data, err := json.Marshal(c)
	for i := 0; i < len(items) && err == nil; i++ {
		if items[i].encoded == nil {
			items[i].encoded, err = json.Marshal(items[i])
		}
		size += len(items[i].encoded) + len(",")
	}
	if err != nil {
		return nil, err
	}
	data = slices.Grow(append(data[:len(data)-len("}")], `,"items":[`...), size+len("]}"))
	for i, item := range items {
		if i > 0 {
			data = append(data, ',')
		}
		data = append(data, item.encoded...)
	}
	return append(data, "]}"...), nil
}
