package copies

import (
	"errors"
	"fmt"
	"slices"

	"github.com/amiferry/amiferry/shared/image"
)

// Field is one value of a manual request, with the name that the person knows
// it by: a flag, or a key of the payload.
type Field struct {
	Name   string
	Values []string
}

// ManualRequest checks what a person typed, and names every field that is wrong.
func ManualRequest(id, from, to Field) (Request, error) {
	var errs []error
	read := func(f Field, parse func(string) (string, error), example string) (values []string) {
		for _, raw := range f.Values {
			value, err := parse(raw)
			if raw == "" {
				err = fmt.Errorf("missing; give a value such as %s", example)
			}
			if err != nil {
				errs = append(errs, fmt.Errorf("%s: %w", f.Name, err))
			}
			if !slices.Contains(values, value) {
				values = append(values, value)
			}
		}
		return values
	}
	req := Request{Claim: image.ManualClaim, Retry: true}
	req.Source.ID = read(id, image.ParseID, "ami-0c4afb3332ab4602d")[0]
	req.Source.Region = read(from, image.ParseRegion, "us-east-1")[0]
	req.Regions = read(to, image.ParseRegion, "eu-west-1")
	return req, errors.Join(errs...)
}
