package ledger

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gofrs/flock"
	"github.com/natefinch/atomic"

	"github.com/amiferry/amiferry/shared/finding"
)

// File is the CLI's Store: one JSON file that several processes may share.
type File struct {
	// Path is asked at each use, and not before.
	Path func() (string, error)
	// Warn, if set, is told when a damaged file of the archive is set aside.
	Warn func(error)

	// archive says that no decision rests on the file, so that a new one may take a damaged one's place.
	archive bool
}

var errDamaged = errors.New("is damaged")

type fileContent struct {
	Schema int        `json:"schema"`
	Items  []fileItem `json:"items"`
	// ByAccount is set in a file that serves all of one account's credentials. TakenIn names the other files that it has been given.
	ByAccount bool     `json:"byAccount,omitempty"`
	TakenIn   []string `json:"takenIn,omitempty"`
}

func (c fileContent) write(path string) error {
	c.Schema, c.ByAccount = 1, true
	data, err := json.Marshal(c)
	if err != nil {
		return err
	}
	return atomic.WriteFile(path, bytes.NewReader(data))
}

type fileItem struct {
	Item
	Expires time.Time `json:"expires"`
}

// Get implements Store.
func (f File) Get(ctx context.Context, kind, name string) (Item, error) {
	items, err := f.List(ctx, kind)
	for _, item := range items {
		if item.Name == name {
			return item, nil
		}
	}
	return Item{}, err
}

// List implements Store.
func (f File) List(ctx context.Context, kind string) ([]Item, error) {
	f = f.of(kind)
	stored, err := f.read()
	if f.archive && errors.Is(err, errDamaged) {
		err = f.locked(ctx, func(_ string, content fileContent) error { stored = content; return nil })
	}
	var items []Item
	for _, item := range stored.Items {
		if item.Kind == kind {
			items = append(items, item.Item)
		}
	}
	return items, err
}

// Put implements Store.
func (f File) Put(ctx context.Context, item Item) error {
	return f.of(item.Kind).locked(ctx, func(path string, content fileContent) error { return content.put(path, item) })
}

// of is the file that holds a kind. Every call reads a whole file, so the archive stays out of the main one.
func (f File) of(kind string) File {
	part, archived := strings.CutPrefix(kind, Archive)
	if !archived {
		return f
	}
	return File{Warn: f.Warn, archive: true, Path: func() (string, error) {
		path, err := f.Path()
		return filepath.Join(path+".history", url.PathEscape(part)+".json"), err
	}}
}

// locked reads the file and keeps other writers out while use runs. Only here is a
// damaged file set aside: without the lock, another process may have replaced it.
func (f File) locked(ctx context.Context, use func(path string, content fileContent) error) error {
	path, err := f.Path()
	if err == nil {
		err = os.MkdirAll(filepath.Dir(path), 0o700)
	}
	if err != nil {
		return err
	}
	lock := flock.New(path + ".lock")
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	if _, err := lock.TryLockContext(ctx, 5*time.Millisecond); err != nil {
		return fmt.Errorf("lock %s: %w", lock.Path(), err)
	}
	defer lock.Close()

	content, err := f.read()
	if f.archive && errors.Is(err, errDamaged) {
		aside := path + ".damaged"
		if err := os.Rename(path, aside); err != nil {
			return fmt.Errorf("set the damaged ledger aside: %w", err)
		}
		if f.Warn != nil {
			f.Warn(fmt.Errorf("%w, and was moved to %s; that part of this machine's history is lost", err, filepath.Base(aside)))
		}
	} else if err != nil {
		return err
	}
	return use(path, content)
}

func (c fileContent) put(path string, item Item) error {
	i, found := slices.BinarySearchFunc(c.Items, item, func(a fileItem, b Item) int { return byKey(a.Item, b) })
	if !found {
		c.Items = slices.Insert(c.Items, i, fileItem{})
	}
	if c.Items[i].Version != item.Version-1 {
		return ErrConflict
	}
	c.Items[i] = fileItem{Item: item, Expires: item.expiry()}
	return c.write(path)
}

func (f File) read() (content fileContent, err error) {
	path, err := f.Path()
	if err != nil {
		return content, err
	}
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return content, nil
	} else if err != nil {
		return content, err
	}
	switch err := json.Unmarshal(data, &content); {
	case content.Schema > 1:
		return fileContent{}, fmt.Errorf("%s is from a newer amiferry; use that one", path)
	case err != nil || content.Schema != 1:
		return fileContent{}, finding.Problemf(finding.LedgerUnreadable,
			"Restore the file. Or delete it, which forgets this machine's controls, grants and verdicts, and give each deny and freeze again.", "%s %w", path, errDamaged)
	}
	content.Items = slices.DeleteFunc(content.Items, func(item fileItem) bool { return !item.Lasting && time.Now().After(item.Expires) })
	return content, nil
}
