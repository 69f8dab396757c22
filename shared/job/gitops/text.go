package gitops

import (
	"bytes"
	"errors"
	"strings"
	"unicode/utf8"

	"github.com/pmezard/go-difflib/difflib"
	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
)

const byteOrderMark = "\ufeff"

// text is a file as UTF-8. Unlike input.Text it loses nothing, so it can be written back.
type text struct {
	body     string
	encoding encoding.Encoding
	// lines holds the offset of each line, as the YAML parser counts them.
	lines []int
}

func decode(data []byte) (text, error) {
	t := text{encoding: encoding.Nop}
	switch {
	case bytes.HasPrefix(data, []byte{0xff, 0xfe}):
		t.encoding = unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM)
	case bytes.HasPrefix(data, []byte{0xfe, 0xff}):
		t.encoding = unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM)
	}
	body, err := t.encoding.NewDecoder().Bytes(data)
	t.body = string(body)
	if err != nil || !bytes.Equal(t.encode(t.body), data) {
		return t, errors.New("its UTF-16 is damaged")
	}
	t.lines = []int{len(t.body) - len(strings.TrimPrefix(t.body, byteOrderMark))}
	for i, r := range t.body {
		if strings.ContainsRune("\n\r\u0085\u2028\u2029", r) && !strings.HasPrefix(t.body[i:], "\r\n") {
			t.lines = append(t.lines, i+utf8.RuneLen(r))
		}
	}
	return t, nil
}

func (t text) encode(body string) []byte {
	data, _ := t.encoding.NewEncoder().Bytes([]byte(body)) // every character has a UTF-16 form
	return data
}

// offset is where a node starts. Columns count characters.
func (t text) offset(n *yaml.Node) int {
	if n.Line < 1 || n.Line > len(t.lines) {
		return len(t.body)
	}
	at := t.lines[n.Line-1]
	for range n.Column - 1 {
		_, size := utf8.DecodeRuneInString(t.body[at:])
		at += size
	}
	return at
}

// lineEnd is the offset of the first line break from an offset on.
func (t text) lineEnd(at int) int {
	if i := strings.IndexAny(t.body[at:], "\r\n"); i >= 0 {
		return at + i
	}
	return len(t.body)
}

// lead is the line break and the indentation that start the line of an offset.
func (t text) lead(at int) string {
	start := max(0, strings.LastIndexAny(t.body[:at], "\r\n"))
	if start > 0 && t.body[start-1:start+1] == "\r\n" {
		start--
	}
	line := t.body[start:at]
	return line[:len(line)-len(strings.TrimLeft(line, "\r\n \t"))]
}

// unified is a diff that git apply takes, unless the file is UTF-16.
func unified(path, before, after string) string {
	lines := func(body string) (list []string) {
		for line := range strings.Lines(body) {
			if !strings.HasSuffix(line, "\n") {
				line += "\n\\ No newline at end of file\n"
			}
			list = append(list, line)
		}
		return list
	}
	// Writing to a string cannot fail.
	diff, _ := difflib.GetUnifiedDiffString(difflib.UnifiedDiff{A: lines(before), B: lines(after), FromFile: "a/" + path, ToFile: "b/" + path, Context: 3})
	return diff
}
