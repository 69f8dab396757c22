package chaos

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"reflect"
	"sync"

	"github.com/aws/smithy-go/middleware"
	smithyhttp "github.com/aws/smithy-go/transport/http"
)

// parsed holds what the SDK has made of each good reply. Most replies of a sweep are those of the last, and
// parsing them is much of a seed's cost. Every call is still signed, sent, and open to faults and sabotage.
type parsed struct{ results sync.Map }

func (p *parsed) install(stack *middleware.Stack) error {
	const id = "OperationDeserializer"
	parser, _ := stack.Deserialize.Get(id)
	_, err := stack.Deserialize.Swap(id, middleware.DeserializeMiddlewareFunc(id,
		func(ctx context.Context, in middleware.DeserializeInput, next middleware.DeserializeHandler) (middleware.DeserializeOutput, middleware.Metadata, error) {
			out, metadata, err := next.HandleDeserialize(ctx, in)
			received := middleware.DeserializeHandlerFunc(func(context.Context, middleware.DeserializeInput) (middleware.DeserializeOutput, middleware.Metadata, error) {
				return out, metadata, err
			})
			response, _ := out.RawResponse.(*smithyhttp.Response)
			if err != nil || response.StatusCode != http.StatusOK {
				return parser.HandleDeserialize(ctx, in, received)
			}
			body, _ := io.ReadAll(response.Body) // from memory
			_ = response.Body.Close()
			response.Body = io.NopCloser(bytes.NewReader(body))
			key := [2]string{stack.ID(), string(body)}
			if result, known := p.results.Load(key); known {
				out.Result = shallowCopy(result)
				return out, metadata, nil
			}
			if out, metadata, err = parser.HandleDeserialize(ctx, in, received); err == nil {
				p.results.Store(key, shallowCopy(out.Result))
			}
			return out, metadata, err
		}))
	return err
}

// shallowCopy copies the struct behind a pointer, since the SDK writes each call's metadata into it.
func shallowCopy(result any) any {
	original := reflect.ValueOf(result).Elem()
	copied := reflect.New(original.Type())
	copied.Elem().Set(original)
	return copied.Interface()
}
