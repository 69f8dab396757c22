package config

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/amiferry/amiferry/shared/input"
)

// form is the shape that a string must have, and how to say so.
type form struct {
	// pattern compiles at first use, as a cold start needs few of the forms.
	pattern func() *regexp.Regexp
	expect  string
}

func newForm(pattern, expect string) form {
	return form{sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^(?:` + pattern + `)$`) }), expect}
}

// checker normalises a decoded config in place and collects its faults.
type checker struct {
	doc  input.Document
	errs []error
}

func (k *checker) fail(path, format string, args ...any) {
	const maxErrors = 100
	if len(k.errs) < maxErrors {
		k.errs = append(k.errs, k.doc.Errorf(path, format, args...))
	}
}

func (k *checker) form(path, value string, f form) {
	if value == "" {
		k.fail(path, "missing; write %s", f.expect)
	} else if !f.pattern().MatchString(value) {
		k.fail(path, "%q will not do; write %s", value, f.expect)
	}
}

// secret does not echo a wrong value, which is likely the credential itself.
func (k *checker) secret(path, value string) {
	if value == "" {
		k.form(path, value, secretID)
	} else if !secretID.pattern().MatchString(value) {
		k.fail(path, "write %s, not what is in it", secretID.expect)
	}
}

var consoleAccount = regexp.MustCompile(`^(\d{4})[- ](\d{4})[- ](\d{4})$`)

// accountID also reads the form that the AWS console shows: 1111-2222-3333.
func accountID(s string) string { return consoleAccount.ReplaceAllString(s, "$1$2$3") }

func (k *checker) accounts(path string, values []string, f form) {
	for i, value := range values {
		values[i] = accountID(value)
	}
	k.forms(path, values, f)
}

func (k *checker) forms(path string, values []string, f form) {
	for i, value := range values {
		k.form(index(path, i), value, f)
	}
}

func parse[T ~string](k *checker, path string, value *T, read func(string) (T, error)) {
	parsed, err := read(string(*value))
	if err != nil {
		k.fail(path, "%v", err)
		return
	}
	*value = parsed
}

// parseAll also drops repeats.
func parseAll[T ~string](k *checker, path string, values *[]T, read func(string) (T, error)) {
	var distinct []T
	for i, value := range *values {
		parse(k, index(path, i), &value, read)
		if !slices.Contains(distinct, value) {
			distinct = append(distinct, value)
		}
	}
	*values = distinct
}

func index(path string, i int) string { return fmt.Sprintf("%s[%d]", path, i) }

func oneOf[T ~string](what, s string, choices ...T) (T, error) {
	var names []string
	for _, choice := range choices {
		if strings.EqualFold(strings.TrimSpace(s), string(choice)) {
			return choice, nil
		}
		names = append(names, string(choice))
	}
	return "", fmt.Errorf("%q is not a %s; %s", s, what, input.Suggest(s, names))
}
