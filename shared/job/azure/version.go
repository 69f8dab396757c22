package azure

import (
	"net/http"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
)

// serviceVersion has all that amiferry uses. The SDK would send its newest,
// which accounts refuse until Azure's rollout has reached them.
const serviceVersion = "2023-11-03"

// PinVersion is a per-call policy for storage clients, which makes them ask for
// an older service version. The SDK's own APIVersion option fails every call.
type PinVersion struct{}

// Do implements policy.Policy.
func (PinVersion) Do(req *policy.Request) (*http.Response, error) {
	// The SDK spells the key in lower case, so Header.Set would add a second one.
	req.Raw().Header["x-ms-version"] = []string{serviceVersion}
	return req.Next()
}
