package azure_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/job/azure"
	"github.com/amiferry/amiferry/shared/sim/blobsim"
)

const ignition = `{"ignition": {}}`

// entra answers as Microsoft Entra ID does for the client "app" with the secret "SECRET".
func entra(w http.ResponseWriter, req *http.Request) {
	const base = "https://login.microsoftonline.com/tenant"
	switch {
	case strings.HasSuffix(req.URL.Path, "/discovery/instance"):
		fmt.Fprintf(w, `{"tenant_discovery_endpoint": "%s/v2.0/.well-known/openid-configuration"}`, base)
	case strings.HasSuffix(req.URL.Path, "/openid-configuration"):
		fmt.Fprintf(w, `{"authorization_endpoint": "%[1]s/oauth2/v2.0/authorize", "token_endpoint": "%[1]s/oauth2/v2.0/token", "issuer": "%[1]s/v2.0"}`, base)
	case req.FormValue("client_id") == "app" && req.FormValue("client_secret") == "SECRET":
		fmt.Fprint(w, `{"access_token": "TOKEN", "expires_in": 3600, "token_type": "Bearer"}`)
	default:
		w.WriteHeader(http.StatusUnauthorized)
		fmt.Fprint(w, `{"error": "invalid_client", "error_description": "AADSTS7000215: Invalid client secret provided."}`)
	}
}

func TestCredentials(t *testing.T) {
	const key = "AccountKey=SECRETAA"
	for name, c := range map[string]struct{ secret, signed, refusal string }{
		"connection string":   {secret: "AccountName=store;" + key + "\n", signed: "SharedKey store:"},
		"the same with a SAS": {secret: "BlobEndpoint=https://store.blob.core.windows.net/;SharedAccessSignature=" + sas, signed: "sig=SECRET"},
		"SAS":                 {secret: sas, signed: "sig=SECRET"},
		"SAS with its mark":   {secret: "?" + sas, signed: "sig=SECRET"},
		"SAS in a URL":        {secret: blobsim.Container + "?" + sas, signed: "sig=SECRET"},
		"installer's JSON":    {secret: `{"subscriptionId": "s", "tenantId": "tenant", "clientId": "app", "clientSecret": "SECRET"}`, signed: "Bearer TOKEN"},
		"az's JSON":           {secret: `{"tenant": "tenant", "appId": "app", "password": "SECRET"}`, signed: "Bearer TOKEN"},
		"rejected principal":  {secret: `{"tenant": "tenant", "appId": "app", "password": "OLD-SECRET"}`, refusal: "AADSTS7000215"},
		"half a principal":    {secret: `{"clientSecret": "SECRET"}`, refusal: "tenantId"},
		"bare key":            {secret: "SECRETAA==", refusal: "the secret is not a connection string"},
		"stray byte, unused":  {secret: `{"displayName": "caf` + "\xe9" + `", "tenant": "tenant", "appId": "app", "password": "SECRET"}`, signed: "Bearer TOKEN"},
		"stray byte in use":   {secret: `{"tenant": "tenant", "appId": "app", "password": "SECRET` + "\xe9" + `"}`, refusal: "the secret has a character that is not UTF-8"},
		"UTF-16 with no mark": {secret: strings.Join(strings.Split(sas, ""), "\x00"), refusal: "save the file as UTF-8"},
		"empty":               {secret: "", refusal: "the secret is not a connection string"},
		"damaged key":         {secret: "AccountName=store;AccountKey=SECRET!", refusal: "not a valid connection string"},
		"another account":     {secret: "AccountName=other;" + key, refusal: "another endpoint"},
	} {
		t.Run(name, func(t *testing.T) {
			r, signed := &rig{T: t}, ""
			r.intercept = func(w http.ResponseWriter, req *http.Request) bool {
				if strings.HasPrefix(req.URL.Host, "login.") {
					entra(w, req)
					return true
				}
				if req.Method == http.MethodPut {
					signed = req.Header.Get("Authorization") + req.URL.RawQuery
				}
				return false
			}
			credentials, err := azure.ParseCredentials("the secret", []byte(c.secret))
			if err == nil {
				_, err = r.stageTo(t.Context(), r.request([]byte(ignition)), blobURL, credentials)
			}
			if c.refusal != "" {
				r.refused(err, finding.AzureAccessDenied, c.refusal)
			} else if err != nil || !strings.Contains(signed, c.signed) {
				t.Errorf("got %v, and the write was signed with %q", err, signed)
			}
		})
	}
}

func TestAzureRefusals(t *testing.T) {
	for code, c := range map[string]struct {
		status int
		reason finding.Reason
		says   string
	}{
		"AuthenticationFailed": {http.StatusForbidden, finding.AzureAccessDenied, "403 AuthenticationFailed"},
		"ContainerNotFound":    {http.StatusNotFound, finding.ContainerMissing, "the container vhd"},
		"ServerBusy":           {http.StatusServiceUnavailable, finding.AzureUnavailable, "503 ServerBusy"},
		"InvalidHeaderValue":   {http.StatusBadRequest, finding.UnexpectedError, "400 InvalidHeaderValue"},
	} {
		t.Run(code, func(t *testing.T) {
			r := &rig{T: t, intercept: func(w http.ResponseWriter, _ *http.Request) bool {
				w.Header().Set("Retry-After-Ms", "1")
				blobsim.Refuse(w, c.status, code)
				return true
			}}
			r.fails(r.request([]byte(ignition)), c.reason, c.says)
		})
	}
}

func TestParseTarget(t *testing.T) {
	for raw, want := range map[string]string{
		blobURL + "?" + sas:                         blobURL,
		blobsim.Container + "/a b/c%23.vhd":         blobsim.Container + "/a%20b/c%23.vhd",
		"http://localhost:1/account/vhd/disk.vhd":   "http://localhost:1/account/vhd/disk.vhd",
		"http://127.0.0.1:1/account/vhd?" + sas:     "needs a container and a blob name",
		blobsim.Container + "/?" + sas:              "needs a container and a blob name",
		blobURL + "?sv=SECRET":                      "put the URL in quotes",
		"http://store.blob.core.windows.net/vhd/a":  "not the https URL",
		"https://me:SECRET@store.example.com/vhd/a": "not the https URL",
		"https://store.example.com/%zz?" + sas:      "not the https URL",
	} {
		target, err := azure.ParseTarget(raw)
		got := target.String()
		if err != nil {
			got = err.Error()
		}
		if !strings.Contains(got, want) || strings.Contains(got, "SECRET") {
			t.Errorf("%s: got %q, want %q", raw, got, want)
		}
	}
}
