package upgrade_test

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"

	"github.com/amiferry/amiferry/shared/client/ledger"
	"github.com/amiferry/amiferry/shared/sim"
	ft "github.com/amiferry/amiferry/shared/sim/rigtest"
	"github.com/amiferry/amiferry/shared/sim/upgrade"
)

type attribute struct {
	S, N string
	B    []byte
}

// text is an attribute's value. Compressed bytes may differ between Go releases.
func (a attribute) text(t *testing.T) string {
	if a.B == nil {
		return a.S + a.N
	}
	r, err := gzip.NewReader(bytes.NewReader(a.B))
	ft.Must(t, err)
	text, err := io.ReadAll(r)
	ft.Must(t, err)
	return string(text)
}

// The fixture has an item of each kind, and one that is large enough to be compressed.
func TestVersion1DynamoDBItemsRoundTrip(t *testing.T) {
	var items []json.RawMessage
	upgrade.Names{}.Load(t, "dynamodb.json", &items)
	for _, raw := range items {
		var old map[string]attribute
		ft.Must(t, json.Unmarshal(raw, &old))
		var put struct{ Item map[string]attribute }
		table := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			_ = json.NewDecoder(r.Body).Decode(&put)
			fmt.Fprintf(w, `{"Item": %s}`, raw)
		})
		store := ledger.Dynamo{Table: "ledger", Client: dynamodb.New(dynamodb.Options{
			Region: ft.Home, BaseEndpoint: new("http://127.0.0.1"), HTTPClient: &http.Client{Transport: sim.Transport{Handler: table}},
		})}

		item, err := store.Get(t.Context(), old["kind"].S, old["name"].S)
		ft.Must(t, err)
		ft.Equal(t, "read", []string{item.Kind, item.Name, strconv.FormatInt(item.Version, 10), string(item.Body)},
			[]string{old["kind"].S, old["name"].S, old["version"].N, old["body"].text(t)})
		ft.Must(t, store.Put(t.Context(), item))
		delete(old, "expires")
		for key, want := range old {
			ft.Equal(t, item.Kind+" "+key, put.Item[key].text(t), want.text(t))
		}
	}
}
