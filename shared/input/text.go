// Package input reads files as people really save them: UTF-8 or marked UTF-16,
// YAML or JSON, with errors that name the line. What the content means is left
// to the caller.
package input

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// MiB is the unit of size limits.
const MiB = 1 << 20

// Read returns all of r, or an error as soon as it passes limit bytes.
func Read(name string, r io.Reader, limit int) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(r, int64(limit)+1))
	if err != nil {
		return nil, fmt.Errorf("read %s: %w", name, err)
	}
	return data, CheckSize(name, data, limit)
}

// ReadFile is Read for a path.
func ReadFile(path string, limit int) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return Read(path, f, limit)
}

// CheckSize refuses data over limit bytes.
func CheckSize(name string, data []byte, limit int) error {
	if len(data) > limit {
		return fmt.Errorf("%s is larger than the limit of %d MiB; check that it is the right file", name, limit/MiB)
	}
	return nil
}

// Text returns data as UTF-8 with no byte order mark and LF line ends. A byte
// that is not UTF-8 becomes U+FFFD, which only matters to CheckValues.
func Text(data []byte) []byte {
	// Each step copies the file, so only those run that have something to do.
	if !utf8.Valid(data) || bytes.HasPrefix(data, []byte("\ufeff")) {
		data, _, _ = transform.Bytes(toUTF8(), data)
	}
	for _, end := range [][]byte{[]byte("\r\n"), []byte("\r")} {
		if bytes.Contains(data, end) {
			data = bytes.ReplaceAll(data, end, []byte("\n"))
		}
	}
	return data
}

// Decoded is Text for a stream, and leaves its line ends as they are.
func Decoded(r io.Reader) io.Reader { return transform.NewReader(r, toUTF8()) }

// toUTF8 cannot fail. BOMOverride does not check what follows a UTF-8 mark, hence the chain.
func toUTF8() transform.Transformer {
	return transform.Chain(unicode.BOMOverride(transform.Nop), unicode.UTF8BOM.NewDecoder())
}

// The faults of encoding. Put the name of the file or value in front of each.
var (
	ErrNotUTF8   = errors.New("has a character that is not UTF-8; save the file as UTF-8")
	ErrZeroBytes = errors.New("has zero bytes, as UTF-16 with no byte order mark does; save the file as UTF-8")
)

// CheckValues refuses values that Text could not decode. Give it only those in
// use, so that a stray byte elsewhere is harmless.
func CheckValues(values ...string) error {
	if strings.Contains(strings.Join(values, ""), "\ufffd") {
		return ErrNotUTF8
	}
	return nil
}

// CheckText refuses the result of Text if it has a zero byte, which no text format allows.
func CheckText(file string, text []byte) error {
	if at := bytes.IndexByte(text, 0); at >= 0 {
		return &Error{File: file, Line: LineAt(text, at), Message: ErrZeroBytes.Error()}
	}
	return nil
}

// LineAt is the number of the line that holds an offset.
func LineAt(text []byte, offset int) int { return 1 + bytes.Count(text[:offset], []byte("\n")) }
