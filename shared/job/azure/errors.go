package azure

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/bloberror"

	"github.com/amiferry/amiferry/shared/client/web"
	"github.com/amiferry/amiferry/shared/finding"
)

// explain turns a failed call into a finding.Problem, and returns nil for nil.
// The SDK's own error is dropped, since it quotes the request.
func (t Target) explain(verb string, err error) error {
	if err == nil {
		return nil
	}
	if p, ok := errors.AsType[*finding.Problem](err); ok {
		return p
	}
	answer, ok := errors.AsType[*azcore.ResponseError](err)
	if !ok {
		return finding.Transientf(finding.AzureUnavailable, "%s %s: %s", verb, t, web.Describe(err))
	}
	status := answer.StatusCode
	what := fmt.Sprintf("%s %s: %d %s", verb, t, status, cmp.Or(answer.ErrorCode, http.StatusText(status)))
	switch {
	case bloberror.HasCode(err, bloberror.ContainerNotFound):
		return finding.Problemf(finding.ContainerMissing,
			finding.Command("az", "storage", "container", "create", "--account-name", t.account, "--name", t.container),
			"the container %s does not exist in the account %s", t.container, t.account)
	case lostRace(err):
		return finding.Transientf(finding.BlobBusy, "another writer holds the lease on %s", t)
	case status == http.StatusUnauthorized || status == http.StatusForbidden:
		return finding.Problemf(finding.AzureAccessDenied,
			"Check that the key is current, that a SAS has not expired and allows read and write, or that the identity has the role Storage Blob Data Contributor. The account's firewall counts too.", "%s", what)
	case status == http.StatusTooManyRequests || status >= http.StatusInternalServerError:
		return finding.Transientf(finding.AzureUnavailable, "%s", what)
	}
	return finding.Problemf(finding.UnexpectedError, "Check that the URL names a general-purpose storage account, which page blobs need.", "%s", what)
}

// lostRace reports whether another writer got to the blob first.
func lostRace(err error) bool {
	return bloberror.HasCode(err, bloberror.BlobAlreadyExists, bloberror.ConditionNotMet,
		bloberror.LeaseAlreadyPresent, bloberror.LeaseIDMissing, bloberror.LeaseLost, bloberror.LeaseIsBreakingAndCannotBeAcquired,
		bloberror.LeaseIDMismatchWithBlobOperation, bloberror.LeaseIDMismatchWithLeaseOperation, bloberror.LeaseNotPresentWithBlobOperation)
}

// az words a command of the Azure CLI about the blob.
func (t Target) az(nameFlag string, verb ...string) string {
	words := append([]string{"az", "storage", "blob"}, verb...)
	return finding.Command(append(words, "--account-name", t.account, "--container-name", t.container, nameFlag, t.name)...)
}

// refuseWrite is the error for a blob that must not be written.
func (t Target) refuseWrite(reason finding.Reason, why string) error {
	return finding.Problemf(reason, "Choose another name, or run: "+t.az("--name", "delete"), "%s %s", t, why)
}
