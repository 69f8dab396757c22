package input

import (
	"bytes"
	"encoding/json"
	"regexp"
	"strconv"
	"unicode"
)

const noBreakSpace = "\u00a0"

var (
	jsonEscape  = regexp.MustCompile(`(?i)\\ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2}|\\.`)
	beforeValue = regexp.MustCompile(`(?m)^[ \x{a0}-]*([\w./-]+:[ \x{a0}]*)?`)
)

// YAML is Text for a YAML parser. Text pasted from a web page is often laid out
// with no-break spaces, which would move a key to the top level unseen.
func YAML(data []byte) []byte {
	text := Text(data)
	if bytes.Contains(text, []byte(noBreakSpace)) {
		text = beforeValue.ReplaceAllFunc(text, func(layout []byte) []byte {
			return bytes.ReplaceAll(layout, []byte(noBreakSpace), []byte(" "))
		})
	}
	return fromJSON(text)
}

// fromJSON rewrites, line for line, what JSON allows and the YAML parser does
// not: tabs as indentation, an escaped slash, and a surrogate pair.
func fromJSON(text []byte) []byte {
	if !bytes.ContainsAny(text, "\t\\") || !json.Valid(text) {
		return text
	}
	return jsonEscape.ReplaceAllFunc(bytes.ReplaceAll(text, []byte("\t"), []byte(" ")), func(escape []byte) []byte {
		var char string
		if (len(escape) > len(`\n`) || string(escape) == `\/`) && json.Unmarshal([]byte(`"`+string(escape)+`"`), &char) == nil {
			return []byte(char)
		}
		return escape
	})
}

var (
	yamlPlace      = regexp.MustCompile(`^yaml: (?:line (\d+): )?`)
	unknownAnchor  = regexp.MustCompile(`^unknown anchor '(.*)' referenced`)
	startsWithStar = regexp.MustCompile(`[:,-] +\*`)
)

// cluesIn empties the lines that cannot explain a fault: those with no star and no control character.
func cluesIn(text []byte) (clues []byte) {
	for line := range bytes.Lines(text) {
		if bytes.IndexByte(line, '*') >= 0 || bytes.ContainsFunc(line, isControl) {
			clues = append(clues, line...)
		} else if line[len(line)-1] == '\n' {
			clues = append(clues, '\n')
		}
	}
	return clues
}

func isControl(r rune) bool { return unicode.IsControl(r) && !unicode.IsSpace(r) }

// syntaxError may use only those lines of the text that cluesIn keeps.
func syntaxError(file string, text []byte, err error) error {
	e := &Error{File: file, Message: err.Error()}
	if m := yamlPlace.FindStringSubmatch(e.Message); m != nil {
		e.Line, _ = strconv.Atoi(m[1])
		e.Message = e.Message[len(m[0]):]
	}
	if e.Line == 0 { // the parser names neither line 1 nor that of a control character
		at := max(0, bytes.IndexFunc(text, isControl))
		e.Line = LineAt(text, at)
	}
	fix := "check quotes and brackets, and indent with spaces"
	if m := unknownAnchor.FindStringSubmatch(e.Message); m != nil { // the parser gives no line
		before, _, _ := bytes.Cut(text, []byte("*"+m[1]))
		e.Line, fix = LineAt(text, len(before)), "define it further up"
	}
	if startsWithStar.Match(lineOf(text, e.Line)) {
		fix += ", or put a value that starts with * in quotes"
	}
	e.Message = "not valid YAML or JSON (" + e.Message + "); " + fix
	return e
}

// lineOf does not split the text, which takes 24 bytes for each of its lines.
func lineOf(text []byte, number int) []byte {
	for line := range bytes.Lines(text) {
		if number--; number == 0 {
			return line
		}
	}
	return nil
}
