package sim

import (
	"bytes"
	"fmt"
	"hash/crc32"
	"net/http"
	"sync"
	"time"
)

// Web serves files by path, under any host name, with ranges and ETags. The zero value serves none.
type Web struct{ files sync.Map }

type file struct {
	content []byte
	etag    string
}

// Serve adds or replaces a file, and returns a URL for it.
func (w *Web) Serve(path string, content []byte) string {
	w.files.Store(path, file{content, fmt.Sprintf(`"%x"`, crc32.ChecksumIEEE(content))})
	return "https://images.example.com" + path
}

// Remove takes a file away.
func (w *Web) Remove(path string) { w.files.Delete(path) }

func (w *Web) ServeHTTP(out http.ResponseWriter, r *http.Request) {
	stored, _ := w.files.Load(r.URL.Path)
	f, ok := stored.(file)
	if !ok {
		http.NotFound(out, r)
		return
	}
	out.Header().Set("ETag", f.etag)
	http.ServeContent(out, r, "", time.Time{}, bytes.NewReader(f.content))
}
