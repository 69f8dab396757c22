package blobsim

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strconv"
)

const maxWrite = 4 << 20

func (b *Blob) resize(r *http.Request) failure {
	size, err := strconv.Atoi(r.Header.Get("x-ms-blob-content-length"))
	if err != nil || size%pageSize != 0 || b.Type != "PageBlob" {
		return failure{http.StatusBadRequest, "InvalidHeaderValue"}
	}
	data, written := make([]byte, size), make([]bool, size/pageSize)
	// Most of a large disk is never written, and costs nothing while it is not touched.
	for page := range copy(written, b.written) {
		if at := page * pageSize; written[page] {
			copy(data[at:at+pageSize], b.Data[at:])
		}
	}
	b.Data, b.written = data, written
	return failure{}
}

func (s *Server) putPage(w http.ResponseWriter, r *http.Request, b *Blob, body []byte) failure {
	start, end, ok := byteRange(r.Header.Get("x-ms-range"))
	update, count := r.Header.Get("x-ms-page-write") == "update", &s.counts.Uploaded
	switch {
	case b.Type != "PageBlob":
		return failure{http.StatusConflict, "InvalidBlobType"}
	case !ok || start%pageSize != 0 || end%pageSize != 0 || start >= end || end > len(b.Data):
		return failure{http.StatusRequestedRangeNotSatisfiable, "InvalidPageRange"}
	case update && end-start > maxWrite:
		return failure{http.StatusRequestEntityTooLarge, "RequestBodyTooLarge"}
	case r.Header.Get("x-ms-copy-source") != "":
		var f failure
		if body, f = s.fetch(r); f != (failure{}) {
			return f
		}
		count = &s.counts.Copied
	}
	if update && len(body) != end-start {
		return failure{http.StatusBadRequest, "InvalidHeaderValue"}
	}
	*count += len(body)
	clear(b.Data[start:end])
	copy(b.Data[start:end], body)
	for page := start / pageSize; page < end/pageSize; page++ {
		b.written[page] = update
	}
	w.WriteHeader(http.StatusCreated)
	return failure{}
}

// fetch gets the source range of a Put Page From URL. Like Azure, it unpacks nothing.
func (s *Server) fetch(r *http.Request) ([]byte, failure) {
	refused := failure{http.StatusConflict, "CannotVerifyCopySource"}
	if s.Sources == nil {
		return nil, refused
	}
	get := httptest.NewRequest(http.MethodGet, r.Header.Get("x-ms-copy-source"), nil)
	get.Header.Set("Range", r.Header.Get("x-ms-source-range"))
	if etag := r.Header.Get("x-ms-source-if-match"); etag != "" {
		get.Header.Set("If-Match", etag)
	}
	answer := httptest.NewRecorder()
	s.Sources.ServeHTTP(answer, get)
	switch answer.Code {
	case http.StatusPartialContent:
		return answer.Body.Bytes(), failure{}
	case http.StatusPreconditionFailed:
		return nil, failure{answer.Code, "SourceConditionNotMet"}
	}
	return nil, refused
}

func (b *Blob) listPages(w http.ResponseWriter) {
	fmt.Fprint(w, `<?xml version="1.0" encoding="utf-8"?><PageList>`)
	for page, written := range b.written {
		if written && (page == 0 || !b.written[page-1]) {
			fmt.Fprintf(w, "<PageRange><Start>%d</Start>", page*pageSize)
		}
		if written && (page == len(b.written)-1 || !b.written[page+1]) {
			fmt.Fprintf(w, "<End>%d</End></PageRange>", (page+1)*pageSize-1)
		}
	}
	fmt.Fprint(w, "</PageList>")
}
