package copies

import (
	"testing"

	"github.com/amiferry/amiferry/shared/image"
)

// A release that changed these would copy again whatever an older one has in flight.
func TestTokenIsPinned(t *testing.T) {
	source := image.Ref{Region: "us-east-1", ID: "ami-0c4afb3332ab4602d"}
	for _, tc := range []struct {
		key     string
		attempt int
		want    string
	}{
		{"default", 1, "a47e6f8a77ce7661e0ae366684149ed82ed44dcd03aef8da28aabb208255afe9"},
		{"default", 2, "addb5ebb5bcb9201ed611eb6178e54f5bbabcfa8abe429d30dda5b2a633eda0b"},
		{"alias/images", 1, "d7c80c54f769daa88b1e08e4ba2ff5d3a5214e7a4f210a4a6fae11672e9fc8ec"},
	} {
		if got := (Route{Source: source, Region: "eu-west-1", Key: tc.key}).token(tc.attempt); got != tc.want {
			t.Errorf("key %s, attempt %d: got %s, want %s", tc.key, tc.attempt, got, tc.want)
		}
	}
}
