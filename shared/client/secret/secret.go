// Package secret reads and writes values in Secrets Manager. What is in them
// is left to the caller.
package secret

import (
	"cmp"
	"context"
	"errors"
	"regexp"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/arn"
	"github.com/aws/aws-sdk-go-v2/service/secretsmanager"

	"github.com/amiferry/amiferry/shared/client/awsconfig"
	"github.com/amiferry/amiferry/shared/finding"
)

// Reader returns a secret's value, given its name or ARN.
type Reader interface {
	Read(ctx context.Context, id string) ([]byte, error)
}

// Manager is Secrets Manager.
type Manager struct {
	client *secretsmanager.Client
	home   string
}

// New makes a Manager that looks for a bare name in the stack's region, home.
// If that is "", it uses the SDK's.
func New(cfg aws.Config, home string) Manager {
	return Manager{client: secretsmanager.NewFromConfig(cfg), home: cmp.Or(home, cfg.Region)}
}

func (m Manager) regionOf(id string) string {
	if parsed, err := arn.Parse(id); err == nil {
		return parsed.Region
	}
	return m.home
}

func (m Manager) at(id string) func(*secretsmanager.Options) {
	return func(o *secretsmanager.Options) { o.Region = m.regionOf(id) }
}

// Read returns the value, whether it was stored as a string or as binary.
func (m Manager) Read(ctx context.Context, id string) ([]byte, error) {
	out, err := m.client.GetSecretValue(ctx, &secretsmanager.GetSecretValueInput{SecretId: &id}, m.at(id))
	err = awsconfig.Explain("read secret "+id+" in "+m.regionOf(id), err)
	switch {
	case awsconfig.HasCode(err, "ResourceNotFoundException", "InvalidRequestException", "DecryptionFailure"):
		return nil, finding.Problemf(finding.SecretUnreadable, "Store the secret in that region. For a kubeconfig, run:\namiferry connect", "%w", errors.Unwrap(err))
	case err != nil:
		return nil, err
	case out.SecretString != nil:
		return []byte(*out.SecretString), nil
	}
	return out.SecretBinary, nil
}

// Write stores a value, creating or restoring the secret if need be.
func (m Manager) Write(ctx context.Context, id string, value []byte, description string) error {
	put := func() error {
		_, err := m.client.PutSecretValue(ctx, &secretsmanager.PutSecretValueInput{SecretId: &id, SecretString: new(string(value))}, m.at(id))
		return err
	}
	err := put()
	switch {
	case awsconfig.HasCode(err, "ResourceNotFoundException") && !arn.IsARN(id):
		_, err = m.client.CreateSecret(ctx, &secretsmanager.CreateSecretInput{Name: &id, SecretString: new(string(value)), Description: &description}, m.at(id))
		if awsconfig.HasCode(err, "ResourceExistsException") { // another caller was first
			err = put()
		}
	case awsconfig.HasCode(err, "InvalidRequestException"): // it may be waiting to be deleted
		if _, restoreErr := m.client.RestoreSecret(ctx, &secretsmanager.RestoreSecretInput{SecretId: &id}, m.at(id)); restoreErr == nil {
			err = put()
		}
	}
	return awsconfig.Explain("write secret "+id+" in "+m.regionOf(id), err)
}

var alreadyDeleted = regexp.MustCompile(`(marked|scheduled) for deletion|marked deleted`)

// Delete removes a secret, which Secrets Manager can restore for seven days.
// One that is already gone is no error.
func (m Manager) Delete(ctx context.Context, id string) error {
	_, err := m.client.DeleteSecret(ctx, &secretsmanager.DeleteSecretInput{SecretId: &id, RecoveryWindowInDays: new(int64(7))}, m.at(id))
	if awsconfig.HasCode(err, "ResourceNotFoundException") || awsconfig.HasCode(err, "InvalidRequestException") && alreadyDeleted.MatchString(err.Error()) {
		return nil
	}
	return awsconfig.Explain("delete secret "+id+" in "+m.regionOf(id), err)
}
