package ledger

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
	"github.com/google/go-cmp/cmp"
)

type wireItem map[string]map[string]string

func TestVersion1ItemsInDynamoDB(t *testing.T) {
	stored, err := os.ReadFile("testdata/v1-dynamodb.json")
	var want wireItem
	if err := errors.Join(err, json.Unmarshal(stored, &want)); err != nil {
		t.Fatal(err)
	}
	written := make(chan wireItem, 2)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var in struct{ Item, ExclusiveStartKey, ExpressionAttributeValues wireItem }
		_ = json.NewDecoder(r.Body).Decode(&in)
		switch _, action, _ := strings.Cut(r.Header.Get("X-Amz-Target"), "."); {
		case action == "GetItem":
			fmt.Fprintf(w, `{"Item": %s}`, stored)
		case action == "Query" && in.ExclusiveStartKey == nil:
			fmt.Fprint(w, `{"Items": [], "LastEvaluatedKey": {"name": {"S": "a"}}}`)
		case action == "Query":
			fmt.Fprintf(w, `{"Items": [%s]}`, stored)
		case in.ExpressionAttributeValues[":read"]["N"] == "6":
			written <- in.Item
			fmt.Fprint(w, "{}")
		default:
			http.Error(w, `{"__type": "ConditionalCheckFailedException"}`, http.StatusBadRequest)
		}
	}))
	defer server.Close()
	ctx, store := t.Context(), Dynamo{Table: "ledger", Client: dynamodb.New(dynamodb.Options{Region: "eu-west-1", BaseEndpoint: &server.URL})}

	if diff := cmp.Diff([]Sweep{version1}, Sweeps(store).List(ctx)); diff != "" {
		t.Error(diff)
	}
	item, err := store.Get(ctx, "sweep", "cluster/prod")
	if err := errors.Join(err, store.Put(ctx, item)); err != nil {
		t.Fatal(err)
	}
	got := <-written
	if got[TTLAttribute]["N"] == "" {
		t.Error("the item never expires")
	}
	got["expires"] = want["expires"]
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
	item.Version = 3
	if err := store.Put(ctx, item); !errors.Is(err, ErrConflict) {
		t.Errorf("a stale write gave %v", err)
	}
}

func TestALargeRecordFitsAnItem(t *testing.T) {
	var body []byte
	for i := range 6000 {
		body = fmt.Appendf(body, `"machine/prod-worker-%05d FailedMachineKept": {"cluster": "prod", "state": "warning", "since": "2026-09-01T09:00:00Z"},`, i)
	}
	packed, ok := pack(body).(*types.AttributeValueMemberB)
	if !ok || len(body) < 400<<10 || len(packed.Value) > 100<<10 {
		t.Fatalf("%d bytes were not packed to under 100 KiB", len(body))
	}
	if got := itemOf(attributes{"body": packed}).Body; string(got) != string(body) {
		t.Errorf("%d bytes came back, of %d", len(got), len(body))
	}
}
