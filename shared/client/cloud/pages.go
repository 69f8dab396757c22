package cloud

import (
	"context"

	"github.com/amiferry/amiferry/shared/client/awsconfig"
)

// paginator is any of the SDK's, whose service has these Options.
type paginator[Page, Options any] interface {
	HasMorePages() bool
	NextPage(context.Context, ...func(*Options)) (Page, error)
}

// collect joins what read makes of each page. After an error, which starts with
// what, it returns nothing: half a list would pass for a whole one.
func collect[T, Page, Options any](ctx context.Context, what string, pages paginator[Page, Options], region func(*Options), read func(Page) []T) ([]T, error) {
	var all []T
	for pages.HasMorePages() {
		page, err := pages.NextPage(ctx, region)
		if err != nil {
			return nil, awsconfig.Explain(what, err)
		}
		all = append(all, read(page)...)
	}
	return all, nil
}
