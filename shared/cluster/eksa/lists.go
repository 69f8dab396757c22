package eksa

import "slices"

// first returns the first item that matches, or else the zero T.
func first[T any](items []T, match func(T) bool) (found T, ok bool) {
	if i := slices.IndexFunc(items, match); i >= 0 {
		return items[i], true
	}
	return found, false
}

// filter returns a new list of the items that match.
func filter[T any](items []T, match func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(items), func(item T) bool { return !match(item) })
}

// collect returns what f makes of each item.
func collect[T, R any](items []T, f func(T) R) (results []R) {
	for _, item := range items {
		results = append(results, f(item))
	}
	return results
}

// gather joins the lists that f makes of the items.
func gather[T, R any](items []T, f func(T) []R) []R { return slices.Concat(collect(items, f)...) }

// appendNew appends those items that the list does not have yet.
func appendNew[T comparable](list []T, items ...T) []T {
	for _, item := range items {
		if !slices.Contains(list, item) {
			list = append(list, item)
		}
	}
	return list
}
