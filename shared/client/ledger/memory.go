package ledger

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"
)

// Memory is a Store that ends with the process. The zero value is ready.
type Memory struct {
	mu    sync.Mutex
	items map[key]Item
}

type key struct{ kind, name string }

// Get implements Store.
func (m *Memory) Get(_ context.Context, kind, name string) (Item, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.items[key{kind, name}], nil
}

// List implements Store.
func (m *Memory) List(_ context.Context, kind string) ([]Item, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	items := slices.DeleteFunc(slices.Collect(maps.Values(m.items)), func(item Item) bool { return item.Kind != kind })
	slices.SortFunc(items, byKey)
	return items, nil
}

// Put implements Store.
func (m *Memory) Put(_ context.Context, item Item) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.items[key{item.Kind, item.Name}].Version != item.Version-1 {
		return ErrConflict
	}
	if m.items == nil {
		m.items = map[key]Item{}
	}
	m.items[key{item.Kind, item.Name}] = item
	return nil
}

// Wipe forgets everything.
func (m *Memory) Wipe() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.items = nil
}

func byKey(a, b Item) int { return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Name, b.Name)) }
