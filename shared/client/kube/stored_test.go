package kube

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"
	"k8s.io/client-go/rest"

	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/sim/mutate"
)

const (
	token      = "sha256~hunter2"
	kubeconfig = `apiVersion: v1
kind: Config
clusters:
- name: c
  cluster:
    server: https://api.example.com:6443
users:
- name: u
  user:
    token: ` + token + `
contexts:
- name: prod
  context: {cluster: c, user: u}
current-context: prod
`
	kubeconfigJSON = `{"apiVersion": "v1", "kind": "Config", "clusters": [{"name": "c", "cluster": {"server": "https://api.example.com:6443"}}],
	"users": [{"name": "u", "user": {"token": "` + token + `"}}], "contexts": [{"name": "prod", "context": {"cluster": "c", "user": "u"}}]}`
)

func edited(pairs ...string) string { return strings.NewReplacer(pairs...).Replace(kubeconfig) }

func withUser(fields string) string { return edited("token: "+token, fields) }

func encoded(s string) string { return base64.StdEncoding.EncodeToString([]byte(s)) }

func quoted(s string) string {
	data, _ := json.Marshal(s)
	return string(data)
}

// certificate returns the kubeconfig fields of a new client certificate and its key.
func certificate(t *testing.T, end time.Time) (certField, keyField string) {
	t.Helper()
	public, private, _ := ed25519.GenerateKey(rand.Reader)
	template := &x509.Certificate{NotAfter: end}
	cert, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	if err != nil {
		t.Fatal(err)
	}
	key, _ := x509.MarshalPKCS8PrivateKey(private)
	field := func(name, kind string, der []byte) string {
		return name + ": " + encoded(string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}))) + "\n    "
	}
	return field("client-certificate-data", "CERTIFICATE", cert), field("client-key-data", "PRIVATE KEY", key)
}

func TestStoredFormsMeanTheSame(t *testing.T) {
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(edited("\n", "\r\n"))
	packed := encoded(kubeconfig)
	want := Stored{Secret: "s", Config: &rest.Config{Host: "https://api.example.com:6443", BearerToken: token}}
	for name, value := range map[string]string{
		"string":                  kubeconfig,
		"mark and comment":        "\ufeff# prod\n---\n" + kubeconfig,
		"stray byte in a comment": "# caf\xe9\n" + kubeconfig,
		"UTF-16":                  utf16,
		"JSON":                    kubeconfigJSON,
		"base64":                  packed,
		"wrapped base64":          packed[:76] + "\r\n" + packed[76:] + "\n",
		"unpadded base64":         strings.TrimRight(encoded(kubeconfig+strings.Repeat("\n", 4-len(kubeconfig)%3)), "="),
		"base64 of UTF-16":        encoded(utf16),
		"JSON string":             quoted(kubeconfig),
		"one key":                 `{"kubeconfig": ` + quoted(kubeconfig) + "}",
		"one key with base64":     `{"value": "` + packed + `"}`,
		"one key with an object":  `{"kubeconfig": ` + kubeconfigJSON + "}",
		"no-break spaces":         edited("  ", "\u00a0\u00a0"),
		"a lone context":          edited("current-context: prod\n", ""),
		"stray spaces":            edited(token, `" `+token+`\n"`),
		"another user has exec":   edited("users:\n", "users:\n- {name: me, user: {exec: {command: aws}}}\n"),
	} {
		got, err := ParseStored("s", []byte(value))
		if diff := cmp.Diff(want, got); err != nil || diff != "" {
			t.Errorf("%s: error %v\n%s", name, err, diff)
		}
	}
}

func TestStoredRefusals(t *testing.T) {
	cert, key := certificate(t, time.Time{})
	_, otherKey := certificate(t, time.Time{})
	for _, tc := range []struct{ value, want string }{
		{withUser("exec: {command: echo, args: [hunter2]}"), `"exec"`},
		{withUser("auth-provider: {name: oidc, config: {id-token: hunter2}}"), `"auth-provider"`},
		{withUser("tokenFile: /hunter2"), `"tokenFile"`},
		{withUser("client-certificate: /c"), `"client-certificate"`},
		{withUser(cert + "client-key: /k"), `"client-key"`},
		{withUser(cert + key + "as: root"), `"as"`},
		{edited("server:", "certificate-authority: /ca\n    server:"), `"certificate-authority"`},
		{withUser("password: hunter2"), "neither a token nor"},
		{withUser("token: Bearer hunter2"), "space or line break"},
		{withUser(cert), "client-key-data is missing"},
		{withUser(cert + otherKey), "does not go with"},
		{withUser("client-key-data: hunter2!"), "not base64"},
		{withUser("token: *hunter2"), "line 10"},
		{withUser("token: [hunter2]"), "token has the wrong kind of value"},
		{edited("users:\n", "users:\n- {name: u, user: {token: hunter2}}\n"), "same name"},
		{edited("user: u}", "user: hunter2}"), "the file lacks"},
		{edited("https://", "http://"), "https://"},
		{edited("https://", "https://me:hunter2@"), "no password"},
		{edited("api.example.com:6443", ""), "https://"},
		{edited("current-context: prod", "- {name: test, context: {cluster: c, user: u}}"), "one of: prod, test"},
		{`{"kubeconfig": ` + quoted(edited("\n", " ")) + "}", "drops line breaks"},
		{token, "not its path or a token alone"},
		{withUser("token: hunter2\xe9"), "its token has a character that is not UTF-8; save the file as UTF-8"},
		{edited("api.example", "z\xfcrich.example"), "server, tls-server-name or proxy-url has a character that is not UTF-8"},
		{strings.Join(strings.Split(kubeconfig, ""), "\x00"), "UTF-16 with no byte order mark"},
		{"", "no context"},
		{kubeconfig + strings.Repeat("#", maxStoredSize), "limit of 1 MiB"},
	} {
		_, err := ParseStored("s", []byte(tc.value))
		got := fmt.Sprint(err)
		if !finding.Is(err, finding.KubeconfigInvalid) || !strings.HasPrefix(got, "secret s: ") || !strings.Contains(got, tc.want) || strings.Contains(got, "hunter2") {
			t.Errorf("got %q, want %q and no credential", got, tc.want)
		}
	}
}

func TestExpiry(t *testing.T) {
	now := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	jwt := func(days int) string {
		return "token: h." + base64.RawURLEncoding.EncodeToString(fmt.Appendf(nil, `{"exp": %d}`, now.AddDate(0, 0, days).Unix())) + ".s"
	}
	cert := func(days int) string {
		cert, key := certificate(t, now.AddDate(0, 0, days))
		return cert + key
	}
	for _, tc := range []struct {
		name, user string
		want       []finding.Reason
	}{
		{"opaque token", "token: " + token, nil},
		{"token, 15 days", jwt(15), nil},
		{"token, 14 days", jwt(14), []finding.Reason{finding.CredentialExpiring}},
		{"ended token", jwt(-1), []finding.Reason{finding.CredentialRejected}},
		{"certificate, 15 days", cert(15), nil},
		{"certificate, 1 day", cert(1), []finding.Reason{finding.CredentialExpiring}},
		{"ended certificate", cert(-1), []finding.Reason{finding.CredentialRejected}},
		{"ended certificate beside a good token", cert(-1) + jwt(99), nil},
	} {
		stored, err := ParseStored("s", []byte(withUser(tc.user)))
		if err != nil {
			t.Fatal(err)
		}
		findings, err := stored.Expiry(now)
		if err != nil {
			findings = append(findings, finding.FromError("", err))
		}
		var got []finding.Reason
		for _, f := range findings {
			got = append(got, f.Reason)
		}
		if diff := cmp.Diff(tc.want, got); diff != "" {
			t.Errorf("%s:\n%s", tc.name, diff)
		}
	}
}

// FuzzParseStored puts any text around a token.
func FuzzParseStored(f *testing.F) {
	before, after, _ := strings.Cut(kubeconfig, token)
	for _, seed := range [][2]string{{before, after}, {before + "*", after}, {before + "!!int ", after}, {before + "{", ": 1}"}, {`{"a": "`, `"}`}, {"", ""}} {
		f.Add(seed[0], seed[1])
	}
	for _, text := range mutate.Corpus(before) {
		f.Add(text, after)
	}
	for _, text := range mutate.Corpus(after) {
		f.Add(before, text)
	}
	f.Fuzz(func(t *testing.T, before, after string) {
		stored, err := ParseStored("s", []byte(before+token+after))
		if err == nil {
			_, err = New(stored.Config)
		}
		if err == nil {
			return
		}
		// Contexts' names are the one thing that an error may quote.
		message, _, _ := strings.Cut(err.Error(), "set current-context to one of:")
		if strings.Contains(message, token) || finding.Plain(err.Error()) != err.Error() {
			t.Errorf("error %q", err)
		}
	})
}
