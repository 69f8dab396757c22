package cloud

import (
	"context"

	"github.com/amiferry/amiferry/shared/image"
)

// Account is the AWS account that code works in: its clients, and its keys.
type Account struct {
	*Client
	// Key names the encryption that the account's copies should have in a region.
	Key func(region string) string
}

// Copies lists the copies that amiferry has made in a region.
func (a Account) Copies(ctx context.Context, region string) ([]image.Copy, error) {
	own, err := a.OwnImages(ctx, region, image.TagSourceImage)
	return image.Copies(own), err
}
