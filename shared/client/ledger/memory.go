package ledger

import (
	"cmp"
	"context"
	"slices"
	"sync"
)

// Memory is a Store that ends with the process. The zero value is ready.
type Memory struct {
	mu    sync.Mutex
	items []Item // sorted by kind and name
}

// Get implements Store.
func (m *Memory) Get(_ context.Context, kind, name string) (Item, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if i, ok := m.find(kind, name); ok {
		return m.items[i], nil
	}
	return Item{}, nil
}

// List implements Store.
func (m *Memory) List(_ context.Context, kind string) ([]Item, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(m.items), func(item Item) bool { return item.Kind != kind }), nil
}

// Put implements Store.
func (m *Memory) Put(_ context.Context, item Item) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	switch i, ok := m.find(item.Kind, item.Name); {
	case ok && m.items[i].Version == item.Version-1:
		m.items[i] = item
	case !ok && item.Version == 1:
		m.items = slices.Insert(m.items, i, item)
	default:
		return ErrConflict
	}
	return nil
}

// Wipe forgets everything.
func (m *Memory) Wipe() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.items = nil
}

func (m *Memory) find(kind, name string) (int, bool) {
	return slices.BinarySearchFunc(m.items, Item{Kind: kind, Name: name}, byKey)
}

func byKey(a, b Item) int { return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Name, b.Name)) }
