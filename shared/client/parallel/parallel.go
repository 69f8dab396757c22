// Package parallel runs calls to the outside side by side, and keeps their
// results in order, so that the same fault gives the same finding on every run.
package parallel

import (
	"cmp"

	"golang.org/x/sync/errgroup"
)

// Map calls f for every item at once.
func Map[T, R any](items []T, f func(T) R) []R { return MapLimit(-1, items, f) }

// MapLimit is Map with at most limit calls at a time.
func MapLimit[T, R any](limit int, items []T, f func(T) R) []R {
	results := make([]R, len(items))
	var g errgroup.Group
	g.SetLimit(limit)
	for i, item := range items {
		g.Go(func() error { results[i] = f(item); return nil })
	}
	_ = g.Wait()
	return results
}

// Each is Map with no results.
func Each[T any](items []T, f func(T)) {
	Map(items, func(item T) struct{} { f(item); return struct{}{} })
}

// Do runs the calls, and returns the error of the first in the list that failed.
func Do(calls ...func() error) error {
	return cmp.Or(Map(calls, func(call func() error) error { return call() })...)
}
