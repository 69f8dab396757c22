package azure

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/amiferry/amiferry/shared/client/secret"
	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/job/azure/staged"
)

// MirrorStager stages mirrors' disks, each with the credentials in its mirror's secret.
type MirrorStager struct {
	Stager
	Secrets secret.Reader
}

// plainRelease keeps a release from leading out of the container.
var plainRelease = regexp.MustCompile(`^\w[\w.+-]{0,127}$`)

// ErrNotStaged is a dry run's answer where there is work to do.
var ErrNotStaged = errors.New("the blob is not complete")

// StageDisk is Stage for a mirror's disk.
func (s MirrorStager) StageDisk(ctx context.Context, d staged.Disk, dryRun bool) (Result, error) {
	if !plainRelease.MatchString(d.Release) {
		return Result{}, finding.Problemf(finding.StreamInvalid, "Stage it with amiferry stage, under a name of your choice.", "the release %q cannot name a blob", d.Release)
	}
	req, err := requestFor(d.VHD)
	if err != nil {
		return Result{}, err
	}
	to, err := ParseTarget(strings.TrimSuffix(d.Mirror.Azure.Container, "/") + "/" + d.BlobName())
	if err != nil {
		return Result{}, fmt.Errorf("azure.container: %w", err)
	}
	id := d.Mirror.Azure.CredentialsSecret
	data, err := s.Secrets.Read(ctx, id)
	if finding.Is(err, finding.SecretUnreadable) {
		return Result{}, finding.Problemf(finding.SecretUnreadable, "Store a connection string, a SAS or a service principal in that secret.", "%w", err)
	} else if err != nil {
		return Result{}, err
	}
	if s.Credentials, err = ParseCredentials("the secret "+id, data); err != nil {
		return Result{}, err
	}
	req.dryRun = dryRun
	return s.Stage(ctx, req, to)
}
