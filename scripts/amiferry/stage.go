package main

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/amiferry/amiferry/shared/app/staging"
	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/image"
	"github.com/amiferry/amiferry/shared/job/azure"
	"github.com/amiferry/amiferry/shared/job/azure/source"
)

const connectionStringVariable = "AZURE_STORAGE_CONNECTION_STRING"

type stageFlags struct {
	to, architecture, sha256, uncompressedSHA256 string
	wait                                         waitFlags
}

func (a *app) stageCommand() *cobra.Command {
	var f stageFlags
	cmd := &cobra.Command{
		Use:   "stage SOURCE --to BLOB_URL",
		Short: "Put a verified VHD in an Azure page blob",
		Long: `SOURCE is the path or URL of a .vhd, .vhd.gz or .vhd.xz, or of a CoreOS stream
document. The disk is unpacked, checked and uploaded in one pass, with nothing
written to this machine. An Ignition file goes up as a block blob.

The same command carries on after an interruption, and does nothing once the
blob is complete. A blob that amiferry did not make is never overwritten.

Credentials are the first of: a SAS in BLOB_URL; ` + connectionStringVariable + `;
Azure's usual ones, such as az login.`,
		Example: `  amiferry stage scos.json --architecture x86_64 --to https://ACCOUNT.blob.core.windows.net/vhd/scos.vhd
  amiferry stage fcos.vhd.xz --sha256 HASH --to 'https://ACCOUNT.blob.core.windows.net/vhd/fcos.vhd?SAS'
  amiferry stage bootstrap.ign --to https://ACCOUNT.blob.core.windows.net/files/bootstrap.ign`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) != 1 || f.to == "" {
				return errors.New("give one source and a blob: amiferry stage SOURCE --to BLOB_URL")
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, args []string) error { return a.stage(cmd.Context(), args[0], f) },
	}
	flags := cmd.Flags()
	flags.StringVar(&f.to, "to", "", "the blob's `URL`, in a container that exists")
	flags.StringVar(&f.architecture, "architecture", "", "which VHD of a stream document, by `name`: x86_64 or arm64")
	flags.StringVar(&f.sha256, "sha256", "", "the expected `hash` of the file as it is served")
	flags.StringVar(&f.uncompressedSHA256, "uncompressed-sha256", "", "the expected `hash` of the unpacked disk")
	f.wait.register(cmd)
	// The bytes pass through this process, so there is no work to leave running.
	flags.Lookup("no-wait").Usage = "do not wait for another writer's lease"
	return cmd
}

func (f stageFlags) request(location string) (req azure.Request, err error) {
	req.Source = location
	if req.Hashes.Stored, err = source.ParseHash(f.sha256); err != nil {
		return req, fmt.Errorf("--sha256: %w", err)
	}
	if req.Hashes.Content, err = source.ParseHash(f.uncompressedSHA256); err != nil {
		return req, fmt.Errorf("--uncompressed-sha256: %w", err)
	}
	if f.architecture != "" {
		if req.Arch, err = image.ParseArch(f.architecture); err != nil {
			return req, fmt.Errorf("--architecture: %w", err)
		}
	}
	return req, nil
}

func (a *app) stage(ctx context.Context, location string, f stageFlags) error {
	req, err := f.request(location)
	if err != nil {
		return err
	}
	to, err := azure.ParseTarget(f.to)
	if err != nil {
		return fmt.Errorf("--to: %w", err)
	}
	var stager azure.Stager
	if text := os.Getenv(connectionStringVariable); text != "" && !to.HasSAS() {
		if stager.Credentials, err = azure.ParseCredentials(connectionStringVariable, []byte(text)); err != nil {
			return err
		}
	}

	waiter := a.waiter(f.wait)
	stager.Progress = waiter.Show
	result, err := staging.Run(ctx, waiter, func(ctx context.Context) (azure.Result, error) { return stager.Stage(ctx, req, to) })
	if err == nil {
		a.remember(ctx, result.Finding())
		return a.report([]finding.Finding{result.Finding()})
	}
	findings := []finding.Finding{finding.FromError(to.String(), err)}
	switch {
	case finding.Is(err, finding.StagePaused), finding.Is(err, finding.BlobBusy):
		return a.report(findings) // unfinished work is not an error
	case a.output == formatJSON:
		return errors.Join(err, a.printFindings(findings))
	}
	return err
}
