package ledger

import (
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"io"
	"strconv"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/amiferry/amiferry/shared/client/awsconfig"
)

// The table's attributes, which the stack declares.
const (
	PartitionKey = "kind"
	SortKey      = "name"
	TTLAttribute = "expires"
)

// Dynamo is the stack's Store.
type Dynamo struct {
	Client *dynamodb.Client
	Table  string
}

type attributes = map[string]types.AttributeValue

// Get implements Store.
func (d Dynamo) Get(ctx context.Context, kind, name string) (Item, error) {
	out, err := d.Client.GetItem(ctx, &dynamodb.GetItemInput{
		TableName: &d.Table, ConsistentRead: aws.Bool(true),
		Key: attributes{PartitionKey: text(kind), SortKey: text(name)},
	})
	if err != nil {
		return Item{}, d.explain("GetItem", err)
	}
	return itemOf(out.Item), nil
}

// List implements Store.
func (d Dynamo) List(ctx context.Context, kind string) ([]Item, error) {
	var items []Item
	pages := dynamodb.NewQueryPaginator(d.Client, &dynamodb.QueryInput{
		TableName: &d.Table, ConsistentRead: aws.Bool(true),
		KeyConditionExpression:    aws.String("#kind = :kind"),
		ExpressionAttributeNames:  map[string]string{"#kind": PartitionKey},
		ExpressionAttributeValues: attributes{":kind": text(kind)},
	})
	for pages.HasMorePages() {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return nil, d.explain("Query", err)
		}
		for _, stored := range page.Items {
			items = append(items, itemOf(stored))
		}
	}
	return items, nil
}

// Put implements Store.
func (d Dynamo) Put(ctx context.Context, item Item) error {
	stored := attributes{
		PartitionKey: text(item.Kind), SortKey: text(item.Name), "schema": number(1), "body": pack(item.Body), "version": number(item.Version),
	}
	if !item.Lasting {
		stored[TTLAttribute] = number(item.expiry().Unix())
	}
	_, err := d.Client.PutItem(ctx, &dynamodb.PutItemInput{
		TableName: &d.Table, Item: stored,
		ConditionExpression:       aws.String("attribute_not_exists(#version) OR #version = :read"),
		ExpressionAttributeNames:  map[string]string{"#version": "version"},
		ExpressionAttributeValues: attributes{":read": number(item.Version - 1)},
	})
	if _, lost := errors.AsType[*types.ConditionalCheckFailedException](err); lost {
		return ErrConflict
	}
	return d.explain("PutItem", err)
}

func (d Dynamo) explain(action string, err error) error {
	return awsconfig.Explain("dynamodb:"+action+" on table "+d.Table, err)
}

// pack compresses a large body. An item holds 400 KB, and the findings of a
// thousand broken sets and their Machines are several times that.
func pack(body []byte) types.AttributeValue {
	const readable = 32 << 10
	if len(body) <= readable {
		return text(string(body))
	}
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, _ = w.Write(body) // a buffer takes all
	_ = w.Close()
	return &types.AttributeValueMemberB{Value: packed.Bytes()}
}

// unpack hands on what it cannot read, which then counts as a damaged record.
func unpack(packed []byte) []byte {
	r, err := gzip.NewReader(bytes.NewReader(packed))
	if err != nil {
		return packed
	}
	body, _ := io.ReadAll(r)
	return body
}

func text(s string) types.AttributeValue { return &types.AttributeValueMemberS{Value: s} }

func number(n int64) types.AttributeValue {
	return &types.AttributeValueMemberN{Value: strconv.FormatInt(n, 10)}
}

func itemOf(stored attributes) Item {
	read := func(name string) string {
		switch v := stored[name].(type) {
		case *types.AttributeValueMemberS:
			return v.Value
		case *types.AttributeValueMemberN:
			return v.Value
		case *types.AttributeValueMemberB:
			return string(unpack(v.Value))
		}
		return ""
	}
	version, _ := strconv.ParseInt(read("version"), 10, 64)
	return Item{Kind: read(PartitionKey), Name: read(SortKey), Body: []byte(read("body")), Version: version, Lasting: version > 0 && stored[TTLAttribute] == nil}
}
