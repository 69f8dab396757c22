package ledger

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/gofrs/flock"
)

// File is the CLI's Store: a file of JSON lines that several processes may share.
type File struct {
	// Path is asked at each use, and not before.
	Path func() (string, error)
	// Warn, if set, is told when a damaged file of the archive is set aside.
	Warn func(error)

	// mu also queues this process's writers, which would otherwise poll for the file's lock.
	mu sync.Mutex
	// archive is of the file that was used last.
	main, archive journal
}

// Get implements Store.
func (f *File) Get(ctx context.Context, kind, name string) (item Item, err error) {
	err = f.use(ctx, kind, reading, func(_ string, j *journal) error {
		item = j.get(kind, name).Item
		return nil
	})
	return item, err
}

// List implements Store.
func (f *File) List(ctx context.Context, kind string) (items []Item, err error) {
	err = f.use(ctx, kind, reading, func(_ string, j *journal) error {
		for _, item := range j.list(kind) {
			items = append(items, item.Item)
		}
		return nil
	})
	return items, err
}

// Put implements Store.
func (f *File) Put(ctx context.Context, item Item) error {
	return f.use(ctx, item.Kind, writing, func(path string, j *journal) error {
		if j.get(item.Kind, item.Name).Version != item.Version-1 {
			return ErrConflict
		}
		return j.write(path, batch{Items: []fileItem{{Item: item, Expires: item.expiry()}}})
	})
}

type purpose int

const (
	reading purpose = iota
	writing
)

// use reads the file that holds a kind. Every command reads the main file whole, so the archive stays out of it.
func (f *File) use(ctx context.Context, kind string, to purpose, work func(path string, j *journal) error) error {
	path, err := f.Path()
	if err != nil {
		return err
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	j := &f.main
	part, archived := strings.CutPrefix(kind, Archive)
	if archived {
		path, j = filepath.Join(path+".history", url.PathEscape(part)+".jsonl"), &f.archive
	}
	if to == reading && j.read(path) == nil {
		return work(path, j)
	}
	// Without the lock, another process's unfinished write looks like damage.
	lock, err := lockFile(ctx, path)
	if err != nil {
		return err
	}
	defer lock.Close()
	if err = j.read(path); archived && errors.Is(err, errDamaged) {
		*j, err = journal{}, f.setAside(path, err) // no decision rests on the archive
	}
	if err != nil {
		return err
	}
	return work(path, j)
}

func lockFile(ctx context.Context, path string) (*flock.Flock, error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return nil, err
	}
	lock := flock.New(path + ".lock")
	// The call's time may have gone in this process's queue, which is no reason to lose its record.
	if free, _ := lock.TryLock(); !free {
		ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
		defer cancel()
		if _, err := lock.TryLockContext(ctx, 5*time.Millisecond); err != nil {
			return nil, fmt.Errorf("lock %s: %w", lock.Path(), err)
		}
	}
	return lock, nil
}

func (f *File) setAside(path string, damage error) error {
	aside := path + ".damaged"
	if err := os.Rename(path, aside); err != nil {
		return fmt.Errorf("set the damaged ledger aside: %w", err)
	}
	if f.Warn != nil {
		f.Warn(fmt.Errorf("%w, and was moved to %s; that part of this machine's history is lost", damage, filepath.Base(aside)))
	}
	return nil
}
