package finding

import (
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

var program = regexp.MustCompile(`^(amiferry|oc|kubectl|kops|eksctl|aws|az|cdk|helm|git|curl|qemu-img)$`)

// Wrap fills a line of prose to a width, after a prefix under which later lines
// are indented. A command stays whole, even if it is too long. Width 0 is no limit.
func Wrap(prefix, text string, width int) string {
	indent := utf8.RuneCountInString(prefix)
	var b strings.Builder
	b.WriteString(prefix)
	column := indent
	for i, piece := range unbreakable(text) {
		size := utf8.RuneCountInString(piece)
		switch {
		case i == 0:
		case width > 0 && column+1+size > width:
			b.WriteString("\n" + strings.Repeat(" ", indent))
			column = indent
		default:
			b.WriteString(" ")
			column++
		}
		b.WriteString(piece)
		column += size
	}
	return b.String() + "\n"
}

// WrapSteps is Wrap for a Next. Only a line that starts as a sentence does is
// prose. The others are commands and edits.
func WrapSteps(prefix, next string, width int) string {
	var b strings.Builder
	for line := range strings.SplitSeq(next, "\n") {
		first, _, _ := strings.Cut(line, " ")
		if r, _ := utf8.DecodeRuneInString(first); unicode.IsUpper(r) && !strings.Contains(first, "=") {
			b.WriteString(Wrap(prefix, line, width))
		} else {
			b.WriteString(prefix + line + "\n")
		}
		prefix = strings.Repeat(" ", utf8.RuneCountInString(prefix))
	}
	return b.String()
}

// unbreakable splits prose at the spaces that are in no command. A command is in
// backquotes, or follows a colon, or else is known by its program and flags.
func unbreakable(text string) (pieces []string) {
	words := strings.Split(text, " ")
	var quoted, command bool
	for i, word := range words {
		if i > 0 && (quoted || command || program.MatchString(words[i-1]) || slices.ContainsFunc(words[i-1:i+1], isFlag)) {
			pieces[len(pieces)-1] += " " + word
		} else {
			pieces = append(pieces, word)
		}
		quoted = quoted != (strings.Count(word, "`")%2 == 1)
		command = command && !strings.HasSuffix(word, ".") || i > 0 && strings.HasSuffix(words[i-1], ":") && program.MatchString(word)
	}
	return pieces
}

func isFlag(word string) bool { return strings.HasPrefix(word, "-") }
