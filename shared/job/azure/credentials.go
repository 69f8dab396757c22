package azure

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/cloud"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/azidentity"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/service"

	"github.com/amiferry/amiferry/shared/client/web"
	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/input"
)

// Credentials say how to sign in where the target has no SAS. The zero value
// is azidentity's default chain: the environment, a managed identity, az login.
type Credentials struct {
	// origin names where they came from, for errors.
	origin           string
	connectionString string
	sas              string
	// A service principal has all of these.
	tenant, client, secret string
}

// String keeps the values out of logs.
func (c Credentials) String() string { return cmp.Or(c.origin, "the default Azure credentials") }

const credentialForms = `Use a connection string, a SAS, or a service principal as {"tenantId": "...", "clientId": "...", "clientSecret": "..."}.`

// ParseCredentials reads a connection string, a SAS (bare or in a URL), or a
// service principal as JSON. Errors name origin and show none of the data.
func ParseCredentials(origin string, data []byte) (Credentials, error) {
	c, text := Credentials{origin: origin}, strings.TrimSpace(string(input.Text(data)))
	switch {
	case strings.Contains(text, "\x00"):
		return Credentials{}, c.refuse(input.ErrZeroBytes.Error())
	case strings.HasPrefix(text, "{"):
		// The first spelling is the OKD installer's, the second that of az ad sp create-for-rbac.
		var raw struct{ TenantID, ClientID, ClientSecret, Tenant, AppID, Password string }
		err := json.Unmarshal([]byte(text), &raw)
		c.tenant, c.client, c.secret = cmp.Or(raw.TenantID, raw.Tenant), cmp.Or(raw.ClientID, raw.AppID), cmp.Or(raw.ClientSecret, raw.Password)
		if err != nil || c.tenant == "" || c.client == "" || c.secret == "" {
			return Credentials{}, c.refuse("is not valid JSON with tenantId, clientId and clientSecret")
		}
	case strings.Contains(text, "AccountKey="), strings.Contains(text, "SharedAccessSignature="):
		c.connectionString = text
	default:
		c.sas = text[strings.Index(text, "?")+1:]
		if values, err := url.ParseQuery(c.sas); err != nil || !values.Has("sig") {
			return Credentials{}, c.refuse("is not a connection string, a SAS or a service principal")
		}
	}
	if err := input.CheckValues(c.connectionString, c.sas, c.tenant, c.client, c.secret); err != nil {
		return Credentials{}, c.refuse(err.Error())
	}
	return c, nil
}

func (c Credentials) refuse(why string) error {
	return finding.Problemf(finding.AzureAccessDenied, credentialForms, "%s %s", c, why)
}

// connect makes no call: the first request signs in.
func (c Credentials) connect(t Target, client *http.Client) (*service.Client, error) {
	common := clientOptions(t, client)
	options := &service.ClientOptions{ClientOptions: common}
	options.PerCallPolicies = []policy.Policy{PinVersion{}}
	if sas := cmp.Or(t.sas, c.sas); sas != "" {
		return service.NewClientWithNoCredential(t.service+"/?"+sas, options)
	}
	if c.connectionString != "" {
		account, err := service.NewClientFromConnectionString(c.connectionString, options)
		if err != nil {
			return nil, c.refuse("is not a valid connection string")
		}
		// Otherwise the blob would land in another account than the URL names.
		endpoint, _, _ := strings.Cut(account.URL(), "?")
		if !strings.EqualFold(strings.TrimSuffix(endpoint, "/"), t.service) {
			return nil, finding.Problemf(finding.AzureAccessDenied, "Use the connection string of the blob's own account.", "%s is for another endpoint than %s", c, t.service)
		}
		return account, nil
	}
	if !strings.HasPrefix(t.service, "https:") {
		return nil, finding.Problemf(finding.AzureAccessDenied, "Add a SAS to the URL, or set AZURE_STORAGE_CONNECTION_STRING.", "%s has no TLS, so no sign-in token is sent to it", t.service)
	}
	token, err := c.token(common)
	if err != nil {
		return nil, c.refuse(fmt.Sprintf("cannot be used: %v", err))
	}
	return service.NewClient(t.service, signIn{token}, options)
}

func (c Credentials) token(options azcore.ClientOptions) (azcore.TokenCredential, error) {
	if c.tenant != "" {
		return azidentity.NewClientSecretCredential(c.tenant, c.client, c.secret, &azidentity.ClientSecretCredentialOptions{ClientOptions: options})
	}
	return azidentity.NewDefaultAzureCredential(&azidentity.DefaultAzureCredentialOptions{ClientOptions: options})
}

func clientOptions(t Target, client *http.Client) azcore.ClientOptions {
	if client == nil {
		transport := http.DefaultTransport.(*http.Transport).Clone()
		transport.MaxIdleConnsPerHost, transport.ResponseHeaderTimeout = copiers, time.Minute
		client = &http.Client{Transport: transport}
	}
	// A try may be one of several writes of 4 MiB on a slow uplink.
	options := azcore.ClientOptions{Transport: client, Retry: policy.RetryOptions{TryTimeout: 5 * time.Minute, RetryDelay: 400 * time.Millisecond}}
	switch {
	case strings.HasSuffix(t.service, ".usgovcloudapi.net"):
		options.Cloud = cloud.AzureGovernment
	case strings.HasSuffix(t.service, ".chinacloudapi.cn"):
		options.Cloud = cloud.AzureChina
	}
	return options
}

// signIn marks a failure to get a token, which would otherwise look like a
// storage account that does not answer.
type signIn struct{ azcore.TokenCredential }

func (s signIn) GetToken(ctx context.Context, options policy.TokenRequestOptions) (azcore.AccessToken, error) {
	token, err := s.TokenCredential.GetToken(ctx, options)
	if err == nil {
		return token, nil
	}
	problem := finding.Problemf(finding.AzureAccessDenied,
		"Check the service principal, or run az login. A SAS or a connection string works too.",
		"sign in to Azure: %s", strings.Join(strings.Fields(web.Describe(err)), " "))
	if failed, ok := errors.AsType[*azidentity.AuthenticationFailedError](err); ok && (failed.RawResponse == nil || failed.RawResponse.StatusCode >= http.StatusInternalServerError) {
		problem.Reason, problem.Transient = finding.AzureUnavailable, true
	}
	return token, problem
}
