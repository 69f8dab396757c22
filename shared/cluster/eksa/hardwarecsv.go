package eksa

import (
	"cmp"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/amiferry/amiferry/shared/input"
)

// MaxHardwareSize bounds hardware.csv.
const MaxHardwareSize = 8 * input.MiB

// requiredColumns are those that eksctl anywhere insists on.
var requiredColumns = []string{"hostname", "mac", "ip_address", "netmask", "gateway", "nameservers", "labels", "disk"}

var knownColumns = slices.Concat(requiredColumns, []string{"bmc_ip", "bmc_username", "bmc_password", "vlan_id"})

// ParseHardware reads hardware.csv, as typed by hand or saved from a spreadsheet.
//
// Its errors quote no cell but a host's name: one stray separator is enough to
// push a BMC password into any other column.
func ParseHardware(file string, data []byte) ([]Host, error) {
	decoded := input.Text(data)
	text := strings.Split(string(decoded), "\n")
	t, err := findHeader(file, text)
	if err != nil {
		return nil, cmp.Or(input.CheckText(file, decoded), err)
	}
	hosts := []Host{}
	for r := newReader(strings.Join(text[t.headerLine:], "\n"), t.separator); ; {
		cells, err := r.Read()
		if errors.Is(err, io.EOF) {
			return hosts, nil
		} else if parse, ok := errors.AsType[*csv.ParseError](err); ok { // reading a string fails in no other way
			return nil, t.errorf(t.headerLine+parse.StartLine, `a quote is out of place; put the whole cell in quotes, and write a quote inside it as ""`)
		}
		if names := columnNames(cells); len(names) == 0 || slices.Equal(names, t.columns) {
			continue // a blank row, or the header again where two files were joined
		}
		line, _ := r.FieldPos(0)
		host, err := t.host(t.headerLine+line, cells)
		if err != nil {
			return nil, err
		}
		hosts = append(hosts, host)
	}
}

// table is what is known of the file so far.
type table struct {
	file       string
	headerLine int
	separator  rune
	columns    []string
	// seen has the line on which each unique value first was.
	seen map[cell]int
}

func (t table) errorf(line int, format string, args ...any) error {
	return &input.Error{File: t.file, Line: line, Message: fmt.Sprintf(format, args...)}
}

// spaceAfterQuote is padding that encoding/csv would take for a broken quote.
var spaceAfterQuote = regexp.MustCompile(`(?m)" +([,;\t]|$)`)

func newReader(text string, separator rune) *csv.Reader {
	r := csv.NewReader(strings.NewReader(spaceAfterQuote.ReplaceAllString(text, `"$1`)))
	r.Comma, r.Comment, r.FieldsPerRecord = separator, '#', -1
	r.TrimLeadingSpace = separator != '\t' // it would swallow empty cells
	return r
}

// findHeader takes the line and separator that give the most known columns, so
// that a title which mentions some of them is passed over.
func findHeader(file string, text []string) (table, error) {
	const maxLinesAbove = 100
	t := table{file: file, seen: map[cell]int{}}
	missing := requiredColumns
	for i, line := range text[:min(len(text), maxLinesAbove)] {
		for _, separator := range ",;\t" {
			cells, _ := newReader(line, separator).Read() // a line that does not parse is no header
			columns := columnNames(cells)
			absent := filter(requiredColumns, func(name string) bool { return !slices.Contains(columns, name) })
			if len(absent) < len(missing) {
				t.headerLine, t.separator, t.columns, missing = i+1, separator, columns, absent
			}
		}
	}
	if t.headerLine == 0 {
		return t, t.errorf(1, "no header row; save the file as CSV, with the columns %s", strings.Join(requiredColumns, ","))
	} else if len(missing) > 0 {
		return t, t.errorf(t.headerLine, "missing column: add %s to the header and to each row", listed(missing))
	}
	for i, name := range t.columns {
		if slices.Contains(knownColumns, name) && slices.Index(t.columns, name) < i {
			return t, t.errorf(t.headerLine, "the column %s is there twice; keep one", name)
		}
	}
	return t, nil
}

// columnNames reads "IP Address" as ip_address, and drops empty cells at the end.
func columnNames(cells []string) []string {
	names := collect(cells, func(cell string) string {
		return strings.Join(strings.Fields(strings.ToLower(strings.ReplaceAll(cell, "-", " "))), "_")
	})
	for len(names) > 0 && names[len(names)-1] == "" {
		names = names[:len(names)-1]
	}
	return names
}

func (t table) host(line int, cells []string) (Host, error) {
	if len(columnNames(cells)) > len(t.columns) {
		return Host{}, t.errorf(line, "more cells than the header's %d; put quotes around a cell that contains %q", len(t.columns), t.separator)
	}
	row := map[string]string{}
	for _, name := range knownColumns {
		if i := slices.Index(t.columns, name); i >= 0 && i < len(cells) {
			row[name] = strings.TrimSpace(cells[i])
		} else if slices.Contains(requiredColumns, name) {
			return Host{}, t.errorf(line, "missing column: the row ends before %s; complete it or remove it", name)
		}
	}
	for _, name := range []string{"hostname", "mac", "labels"} {
		if err := input.CheckValues(row[name]); err != nil {
			return Host{}, t.errorf(line, "%s %v", name, err)
		}
	}

	if fault := cmp.Or(t.duplicate(line, row), rowFault(row)); fault != "" {
		return Host{}, t.errorf(line, "%s", fault)
	}
	labels, _ := parseLabels(row["labels"])
	return Host{Name: row["hostname"], Labels: labels, bareBMC: row["bmc_ip"] != "" && row["bmc_username"] == ""}, nil
}

func parseLabels(cell string) (map[string]string, bool) {
	labels := map[string]string{}
	for pair := range strings.SplitSeq(cell, "|") {
		if strings.TrimSpace(pair) == "" {
			continue
		}
		key, value, ok := strings.Cut(pair, "=")
		key, value = strings.TrimSpace(key), strings.TrimSpace(value)
		if earlier, twice := labels[key]; !ok || twice && earlier != value ||
			len(validation.IsQualifiedName(key)) > 0 || len(validation.IsValidLabelValue(value)) > 0 {
			return nil, false
		}
		labels[key] = value
	}
	return labels, true
}
