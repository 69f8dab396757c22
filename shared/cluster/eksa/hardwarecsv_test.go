package eksa

import (
	"errors"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"

	"github.com/amiferry/amiferry/shared/input"
	"github.com/amiferry/amiferry/shared/sim/eksatest"
	"github.com/amiferry/amiferry/shared/sim/mutate"
)

func eachRow(change func(cells []string) string) string {
	var b strings.Builder
	for line := range strings.Lines(eksatest.Hardware) {
		b.WriteString(change(strings.Split(strings.TrimSpace(line), ",")) + "\n")
	}
	return b.String()
}

func hardwareVariants(t testing.TB) map[string]string {
	clean := eksatest.Hardware
	header, rows, _ := strings.Cut(clean, "\n")
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	must(t, err)
	return map[string]string{
		"clean":             clean,
		"byte order mark":   "\ufeff" + clean,
		"UTF-16":            utf16,
		"stray bytes":       "# caf\xe9\n" + eksatest.Edit(t, clean, "made-up-1", "gr\xfcn"),
		"CRLF":              strings.ReplaceAll(clean, "\n", "\r\n"),
		"semicolons":        "sep=;\n" + strings.ReplaceAll(clean, ",", ";"),
		"tabs":              strings.ReplaceAll(eksatest.Edit(t, clean, "198.51.100.11,admin,made-up-1", ",,"), ",", "\t"),
		"blank rows":        "\n" + strings.ReplaceAll(clean, "\n", "\n\n,,,\n  \n"),
		"title":             "Rack 4: 19\" hosts,hostname,labels\n\n" + clean,
		"spaces":            eachRow(func(c []string) string { return " " + strings.Join(c, " , ") + " " }),
		"padded quotes":     eachRow(func(c []string) string { return `"` + strings.Join(c, `" , "`) + `" ` }),
		"spaces in labels":  strings.ReplaceAll(clean, "type=", "type = "),
		"column order":      eachRow(func(c []string) string { slices.Reverse(c); return strings.Join(c, ",") }),
		"header case":       strings.ToUpper(strings.ReplaceAll(header, "_", " ")) + "\n" + rows,
		"empty columns":     eachRow(func(c []string) string { return "," + strings.Join(c, ",") + ",," }),
		"joined files":      eksatest.Edit(t, clean, "worker-1", header+"\n# workers\nworker-1"),
		"a VLAN on one row": eksatest.Edit(t, clean, "disk", "disk,vlan_id", "sda", "sda,4094"),
		"quoted password":   eksatest.Edit(t, clean, "made-up-1", `"a,b;""c"`),
	}
}

func TestHardwareAsPeopleSaveIt(t *testing.T) {
	var want []Host
	for _, name := range []string{"cp-1", "cp-2", "cp-3", "worker-1", "worker-2", "worker-3"} {
		want = append(want, Host{Name: name, Labels: map[string]string{"type": name[:len(name)-2]}})
	}
	for name, text := range hardwareVariants(t) {
		t.Run(name, func(t *testing.T) {
			got, err := ParseHardware("hardware.csv", []byte(text))
			must(t, err)
			if diff := cmp.Diff(want, got, cmp.AllowUnexported(Host{})); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestHardwareErrorsNameTheLineAndNoPassword(t *testing.T) {
	for _, tc := range []struct {
		name string
		edit []string
		want string
	}{
		{"duplicate host", []string{"cp-3", "CP-1"}, ":4: duplicate host: cp-1 is already on line 2"},
		{"below a title", []string{"hostname", "Title\n\nhostname", "cp-3", "cp-1"}, ":6: duplicate host: cp-1 is already on line 4"},
		{"duplicate mac", []string{"00:00:5e:00:53:02", "00-00-5E-00-53-01"}, ":3: duplicate host: its mac is already on line 2"},
		{"missing column", []string{"labels", "tags"}, ":1: missing column: add labels"},
		{"column twice", []string{"bmc_ip", "Labels"}, ":1: the column labels is there twice"},
		{"no header", []string{strings.SplitN(eksatest.Hardware, "\n", 2)[0], ""}, ":1: no header row"},
		{"short row", []string{"admin,made-up-2", "made-up-2"}, ":3: missing column: the row ends before disk"},
		{"comma in a password", []string{"made-up-2", "made-up,2"}, ":3: more cells than the header's 11"},
		{"open quote", []string{"made-up-2", `"made-up-2`}, ":3: a quote is out of place"},
		{"password as labels", []string{"type=worker", "made-up-4"}, ":5: labels are not key=value"},
		{"two values for a label", []string{"type=cp", "type=cp|type=worker"}, ":2: labels are not key=value"},
		{"stray byte in a hostname", []string{"cp-2", "z\xfcrich"}, ":3: hostname " + input.ErrNotUTF8.Error()},
		{"stray byte in labels", []string{"type=worker", "site=z\xfcrich"}, ":5: labels " + input.ErrNotUTF8.Error()},
		{"UTF-16 with no mark", []string{eksatest.Hardware, strings.Join(strings.Split(eksatest.Hardware, ""), "\x00")}, ":1: " + input.ErrZeroBytes.Error()},
		{"capital in a hostname", []string{"cp-2", "Cp-2"}, ":3: hostname is empty or not a DNS name"},
		{"no mac", []string{"00:00:5e:00:53:06", ""}, ":7: mac is empty"},
		{"short mac", []string{"00:00:5e:00:53:06", "00:00:5e:00:53"}, ":7: mac is empty or not a MAC"},
		{"address with a prefix", []string{"192.0.2.12", "192.0.2.12/24"}, ":3: ip_address is empty or not an IP"},
		{"no gateway", []string{"192.0.2.1,", ","}, ":2: gateway is empty"},
		{"no netmask", []string{"255.255.255.0", ""}, ":2: netmask is empty"},
		{"no nameservers", []string{"192.0.2.2|192.0.2.3", ""}, ":2: nameservers is empty"},
		{"an empty nameserver", []string{"|192.0.2.3", "|"}, ":2: nameservers is empty or has an empty entry"},
		{"bare disk", []string{"/dev/sda", "sda"}, ":2: disk is not /dev/"},
		{"duplicate address", []string{"192.0.2.12", "192.0.2.11"}, ":3: duplicate host: its ip_address is already on line 2"},
		{"duplicate BMC", []string{"198.51.100.12", "198.51.100.11"}, ":3: duplicate host: its bmc_ip is already on line 2"},
		{"password as BMC address", []string{"198.51.100.12", "made-up-2"}, ":3: bmc_ip is not an IP"},
		{"no BMC address", []string{"198.51.100.12", ""}, ":3: bmc_ip, bmc_username and bmc_password go together"},
		{"no BMC user", []string{"admin", ""}, ":2: bmc_ip, bmc_username and bmc_password go together"},
		{"no BMC password", []string{"made-up-1", ""}, ":2: bmc_ip, bmc_username and bmc_password go together"},
		{"VLAN 0", []string{"disk", "disk,vlan_id", "sda", "sda,0"}, ":2: vlan_id is not"},
		{"VLAN 4095", []string{"disk", "disk,vlan_id", "sda", "sda,4095"}, ":2: vlan_id is not"},
		{"no hostname", []string{"cp-2", ""}, ":3: hostname is empty"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			_, err := ParseHardware("hardware.csv", []byte(eksatest.Edit(t, eksatest.Hardware, tc.edit...)))
			if err == nil || !strings.Contains(err.Error(), "hardware.csv"+tc.want) || strings.Contains(err.Error(), "made-up") {
				t.Errorf("got %v, want %q and no password", err, tc.want)
			}
		})
	}
}

func TestABMCWithoutCredentialsWarns(t *testing.T) {
	hosts, err := ParseHardware("hardware.csv", []byte(eksatest.Edit(t, eksatest.Hardware, "admin,made-up-2", ",")))
	must(t, err)
	objects := mustParse(t, eksatest.Manifest)
	e, err := Propose(Offline(objects, hosts), objects)
	must(t, err)
	expect(t, judge(t, e), "warning BMCCredentialsMissing, "+passes, "cp-2", "RPC")
}

func FuzzParseHardware(f *testing.F) {
	seeds := append(slices.Sorted(maps.Values(hardwareVariants(f))), eksatest.Hardware+eksatest.Hardware, "hostname,labels\n\"a")
	for _, text := range mutate.Corpus(seeds...) {
		f.Add([]byte(text))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		hosts, err := ParseHardware("f", data)
		if err != nil {
			place, ok := errors.AsType[*input.Error](err)
			if last := strings.Count(string(input.Text(data)), "\n") + 1; !ok || place.Line < 1 || place.Line > last {
				t.Fatalf("%v names no line of the file", err)
			}
		}
		seen := map[string]bool{"": true}
		for _, h := range hosts {
			if seen[h.Name] {
				t.Fatalf("the name %q is empty or repeated", h.Name)
			}
			seen[h.Name] = true
		}
	})
}
