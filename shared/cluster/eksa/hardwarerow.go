package eksa

import (
	"fmt"
	"net"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"
)

// cellRules follow EKS Anywhere's pkg/providers/tinkerbell/hardware, where one
// bad row refuses the whole file, whether or not that machine is needed.
var cellRules = []struct {
	column string
	valid  func(string) bool
	fault  string
}{
	{"hostname", func(v string) bool { return len(validation.IsDNS1123Subdomain(v)) == 0 },
		"is empty or not a DNS name; use lower-case letters, digits, dots and hyphens"},
	{"mac", func(v string) bool { _, err := net.ParseMAC(v); return err == nil }, "is empty or not a MAC address; write it like 00:00:5e:00:53:01"},
	{"ip_address", isIP, notIP},
	{"gateway", isIP, notIP},
	{"netmask", func(v string) bool { return v != "" }, "is empty; write it like 255.255.255.0"},
	{"nameservers", func(v string) bool { return !slices.Contains(collect(strings.Split(v, "|"), strings.TrimSpace), "") },
		"is empty or has an empty entry; write them like 192.0.2.2|192.0.2.3"},
	{"disk", regexp.MustCompile(`^(/dev/[\w-]+)+$`).MatchString, "is not /dev/ and a name; write it like /dev/sda"},
	{"labels", func(v string) bool { _, ok := parseLabels(v); return ok }, "are not key=value pairs with one value for each key; write them like type=cp|rack=1"},
	{"bmc_ip", func(v string) bool { return v == "" || isIP(v) }, "is not an IP address; write it like 192.0.2.10"},
	{"vlan_id", func(v string) bool { n, err := strconv.Atoi(v); return v == "" || err == nil && n >= 1 && n <= 4094 },
		"is not a whole number from 1 to 4094; correct it or leave it empty"},
}

const notIP = "is empty or not an IP address; write it like 192.0.2.10"

func isIP(v string) bool { return net.ParseIP(v) != nil }

// rowFault says what eksctl anywhere would refuse in a row, or nothing.
func rowFault(row map[string]string) string {
	for _, rule := range cellRules {
		if !rule.valid(row[rule.column]) {
			return rule.column + " " + rule.fault
		}
	}
	address, user, password := row["bmc_ip"] != "", row["bmc_username"] != "", row["bmc_password"] != ""
	return faultIf(user != password || user && !address, "bmc_ip, bmc_username and bmc_password go together; fill in all three or none")
}

// cell is a value in a column.
type cell struct{ column, value string }

// duplicate notes the values that must be unique, and says which was there before.
func (t table) duplicate(line int, row map[string]string) string {
	for _, column := range []string{"hostname", "mac", "ip_address", "bmc_ip"} {
		c, what := cell{column, strings.ToLower(row[column])}, "its "+column
		if mac, err := net.ParseMAC(c.value); column == "mac" && err == nil {
			c.value = mac.String()
		} else if column == "hostname" {
			what = c.value
		}
		if first, ok := t.seen[c]; ok && c.value != "" {
			return fmt.Sprintf("duplicate host: %s is already on line %d; keep one row, or correct the value", what, first)
		}
		t.seen[c] = line
	}
	return ""
}
