package ledger

import "context"

// In is the part of a store that holds one account's records. A member's take
// kinds of their own, which releases that know no members do not read: such a
// release would carry on a member's copies in the hub.
func In(store Store, account string) Store {
	if account == "" {
		return store
	}
	return member{store, "account/" + account + "/"}
}

type member struct {
	store  Store
	prefix string
}

func (m member) Get(ctx context.Context, kind, name string) (Item, error) {
	return m.store.Get(ctx, m.prefix+kind, name)
}

func (m member) List(ctx context.Context, kind string) ([]Item, error) {
	return m.store.List(ctx, m.prefix+kind)
}

func (m member) Put(ctx context.Context, item Item) error {
	item.Kind = m.prefix + item.Kind
	return m.store.Put(ctx, item)
}
