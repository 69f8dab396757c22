package ledger

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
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
	// last, if set, spares parsing the file at each use.
	last *lastSeen
}

// lastSeen is the file as this process last read or wrote it.
type lastSeen struct {
	sync.Mutex
	edition edition
	content fileContent
	// writer queues this process's writers, which would otherwise poll for the file's lock.
	writer sync.Mutex
}

// edition tells one write of a file from any other. Its time alone is too coarse for that.
type edition struct {
	modified, size int64
	// head has the nonce.
	head [48]byte
}

func editionAt(path string) (e edition, err error) {
	file, err := os.Open(path)
	if err != nil {
		return e, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return e, err
	}
	e.modified, e.size = info.ModTime().UnixNano(), info.Size()
	_, err = io.ReadFull(file, e.head[:])
	return e, err
}

var errDamaged = errors.New("is damaged")

// Get implements Store.
func (f File) Get(ctx context.Context, kind, name string) (Item, error) {
	content, err := f.of(kind).open(ctx)
	if i, found := content.find(kind, name); found && !content.Items[i].expired() {
		return content.Items[i].Item, nil
	}
	return Item{}, err
}

// List implements Store.
func (f File) List(ctx context.Context, kind string) ([]Item, error) {
	content, err := f.of(kind).open(ctx)
	var items []Item
	for i, _ := content.find(kind, ""); i < len(content.Items) && content.Items[i].Kind == kind; i++ {
		if !content.Items[i].expired() {
			items = append(items, content.Items[i].Item)
		}
	}
	return items, err
}

// Put implements Store.
func (f File) Put(ctx context.Context, item Item) error {
	f = f.of(item.Kind)
	return f.locked(ctx, func(path string, content fileContent) error {
		content, err := content.with(item)
		if err != nil {
			return err
		}
		return f.write(path, content)
	})
}

// open is read, which starts anew where an archive is damaged.
func (f File) open(ctx context.Context) (fileContent, error) {
	stored, err := f.read()
	if f.archive && errors.Is(err, errDamaged) {
		err = f.locked(ctx, func(_ string, content fileContent) error { stored = content; return nil })
	}
	return stored, err
}

// of is the file that holds a kind. Every write is of a whole file, so the archive stays out of the main one.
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
	if f.last != nil {
		f.last.writer.Lock()
		defer f.last.writer.Unlock()
	}
	lock := flock.New(path + ".lock")
	// The call's time may have gone in that queue, which is no reason to lose its record.
	if free, _ := lock.TryLock(); !free {
		ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
		defer cancel()
		if _, err := lock.TryLockContext(ctx, 5*time.Millisecond); err != nil {
			return fmt.Errorf("lock %s: %w", lock.Path(), err)
		}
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

func (f File) write(path string, content fileContent) error {
	content.Nonce, content.Schema, content.ByAccount = rand.Text(), 1, true
	data, err := content.encode()
	if err != nil {
		return err
	}
	last := cmp.Or(f.last, &lastSeen{})
	last.Lock()
	defer last.Unlock()
	if err := atomic.WriteFile(path, bytes.NewReader(data)); err != nil {
		return err
	}
	last.edition, _ = editionAt(path) // with none, the next read parses the file
	last.content = content
	return nil
}

// read gives content that others share, and that nobody may change.
func (f File) read() (content fileContent, err error) {
	path, err := f.Path()
	if err != nil {
		return content, err
	}
	last := cmp.Or(f.last, &lastSeen{})
	last.Lock()
	defer last.Unlock()
	now, err := editionAt(path)
	if err == nil && now == last.edition && last.content.Nonce != "" {
		return last.content, nil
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
	content.Items = slices.DeleteFunc(content.Items, fileItem.expired)
	slices.SortFunc(content.Items, byItemKey)
	last.edition, last.content = now, content
	return content, nil
}
