package ledger

import (
	"bytes"
	"cmp"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"slices"
	"time"

	"github.com/natefinch/atomic"

	"github.com/amiferry/amiferry/shared/finding"
)

// batch is one line of a file. Its items replace those of earlier lines. An earlier release's file is one batch.
type batch struct {
	// Nonce starts a file, and tells it from the one that it replaced.
	Nonce  string     `json:"nonce,omitempty"`
	Schema int        `json:"schema"`
	Items  []fileItem `json:"items,omitempty"`
	// TakenIn names the files of earlier releases whose items have been added.
	TakenIn []string `json:"takenIn,omitempty"`
}

type fileItem struct {
	Item
	Expires time.Time `json:"expires"`
}

func (item fileItem) expired() bool { return !item.Lasting && time.Now().After(item.Expires) }

// journal is what this process has read of a file.
type journal struct {
	// start has the nonce.
	start [48]byte
	// first and last are where those batches end.
	first, last int64
	// unfinished says that part of a batch follows, whose write is under way or was cut off, and so has not counted.
	unfinished bool
	// items are by kind and name.
	items   map[string]map[string]fileItem
	takenIn []string
}

var errDamaged = errors.New("is damaged")

func (j *journal) get(kind, name string) fileItem {
	if item := j.items[kind][name]; !item.expired() {
		return item
	}
	return fileItem{}
}

// list is in the order of the items' keys.
func (j *journal) list(kinds ...string) (items []fileItem) {
	for _, kind := range kinds {
		items = slices.AppendSeq(items, maps.Values(j.items[kind]))
	}
	slices.SortFunc(items, func(a, b fileItem) int { return byKey(a.Item, b.Item) })
	return slices.DeleteFunc(items, fileItem.expired)
}

func (j *journal) all() []fileItem { return j.list(slices.Collect(maps.Keys(j.items))...) }

// read catches up with the file.
func (j *journal) read(path string) error {
	data, err := j.unread(path)
	if errors.Is(err, fs.ErrNotExist) {
		*j = journal{}
		return nil
	} else if err != nil {
		return err
	}
	written := bytes.TrimRight(data, "\x00") // a power cut can leave zeros in place of the last write
	for from, dec := j.last, json.NewDecoder(bytes.NewReader(written)); ; {
		var b batch
		switch err := dec.Decode(&b); {
		case j.last > 0 && (errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF)):
			j.unfinished = !errors.Is(err, io.EOF) || len(written) < len(data)
			return nil
		case b.Schema > 1:
			return fmt.Errorf("%s is from a newer amiferry; use that one", path)
		case err != nil || b.Schema != 1:
			return finding.Problemf(finding.LedgerUnreadable,
				"Restore the file. Or delete it, which forgets this machine's controls, grants and verdicts, and give each deny and freeze again.", "%s %w", path, errDamaged)
		}
		for _, item := range b.Items {
			if j.items[item.Kind] == nil {
				j.items[item.Kind] = map[string]fileItem{}
			}
			j.items[item.Kind][item.Name] = item
		}
		j.takenIn, j.last = append(j.takenIn, b.TakenIn...), from+dec.InputOffset()
		j.first = cmp.Or(j.first, j.last)
	}
}

// unread gives what follows the last batch. It starts anew if the file is another.
func (j *journal) unread(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	anew := journal{items: map[string]map[string]fileItem{}}
	_, _ = file.ReadAt(anew.start[:], 0) // the file may be shorter, and any other failure comes up below
	if j.last == 0 || j.last > info.Size() || j.start != anew.start {
		*j = anew
	}
	return io.ReadAll(io.NewSectionReader(file, j.last, info.Size()-j.last))
}

// write adds a batch to the file, which must be locked and read. Only once the file has
// doubled is it written anew, so that a write costs what it changes and not what is stored.
func (j *journal) write(path string, b batch) error {
	const slack = 64 << 10
	b.Schema = 1
	anew := j.last == 0 || j.unfinished || j.last > 2*j.first+slack
	if anew {
		b.Nonce, b.Items, b.TakenIn = rand.Text(), append(j.all(), b.Items...), slices.Concat(j.takenIn, b.TakenIn)
	}
	line, err := json.Marshal(b)
	if err != nil {
		return err
	} else if anew {
		return atomic.WriteFile(path, bytes.NewReader(line))
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND, 0)
	if err != nil {
		return err
	}
	_, err = fmt.Fprintf(file, "\n%s", line)
	return errors.Join(err, file.Sync(), file.Close())
}
