package ledger

import (
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sts"

	"github.com/amiferry/amiferry/shared/client/awsconfig"
	"github.com/amiferry/amiferry/shared/client/parallel"
)

// Local is this machine's ledger under XDG_STATE_HOME. Each AWS account has its
// own, or one account's copy in flight would pass for another's. The file is
// chosen at first use, so that a command which needs no credentials looks for none.
func Local(ctx context.Context, cfg aws.Config, warn func(error)) *File {
	ctx = context.WithoutCancel(ctx) // an interrupted command still records what it did
	return &File{Warn: warn, Path: parallel.OnceValues(func() (string, error) {
		dir, err := stateDir()
		if err != nil {
			return "", err
		}
		pathOf := func(key string) string {
			sum := sha256.Sum256([]byte(key + aws.ToString(cfg.BaseEndpoint)))
			return filepath.Join(dir, fmt.Sprintf("ledger-%x", sum[:6]))
		}
		// With no credentials at all, the call to STS says so.
		creds, _ := cfg.Credentials.Retrieve(ctx)
		account := creds.AccountID
		if account == "" {
			caller, err := sts.NewFromConfig(cfg, AnyRegion).GetCallerIdentity(ctx, nil)
			if err != nil {
				return "", awsconfig.Explain("learn which account's records to use", err)
			}
			account = aws.ToString(caller.Account)
		}
		own := pathOf(account) + ".jsonl"
		return own, fileAt(own).takeIn(ctx, account, pathOf(account)+".json", pathOf(creds.AccessKeyID)+".json")
	})}
}

// AnyRegion serves a command that names its own regions, and so has none set.
func AnyRegion(o *sts.Options) {
	if o.Region == "" {
		o.Region = "aws-global"
	}
}

func fileAt(path string) *File {
	return &File{Path: func() (string, error) { return path, nil }}
}

func stateDir() (string, error) {
	if dir := os.Getenv("XDG_STATE_HOME"); dir != "" {
		return filepath.Join(dir, "amiferry"), nil
	}
	home, err := os.UserHomeDir()
	if err != nil {
		return "", fmt.Errorf("%w; set XDG_STATE_HOME to a folder for amiferry's state", err)
	}
	return filepath.Join(home, ".local", "state", "amiferry"), nil
}
