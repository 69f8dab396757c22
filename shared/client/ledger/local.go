package ledger

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"sync"

	"github.com/aws/aws-sdk-go-v2/aws"
)

// Local is this machine's ledger under XDG_STATE_HOME. Each AWS account has its
// own, or one account's copy in flight would pass for another's. The file is
// chosen at first use, so that a command which needs no credentials looks for none.
func Local(ctx context.Context, cfg aws.Config) File {
	return File{Path: sync.OnceValues(func() (string, error) {
		dir := os.Getenv("XDG_STATE_HOME")
		if dir == "" {
			home, err := os.UserHomeDir()
			if err != nil {
				return "", fmt.Errorf("%w; set XDG_STATE_HOME to a folder for amiferry's state", err)
			}
			dir = filepath.Join(home, ".local", "state")
		}
		// Where the SDK does not know the account, the key stands for it. With no
		// credentials at all, the first call to AWS says so.
		creds, _ := cfg.Credentials.Retrieve(ctx)
		sum := sha256.Sum256([]byte(cmp.Or(creds.AccountID, creds.AccessKeyID) + aws.ToString(cfg.BaseEndpoint)))
		return filepath.Join(dir, "amiferry", fmt.Sprintf("ledger-%x.json", sum[:6])), nil
	})}
}
