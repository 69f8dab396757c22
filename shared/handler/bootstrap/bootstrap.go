// Package bootstrap starts a Lambda function: it reads the environment, sets up
// logging, and hands each invocation to a handler.
package bootstrap

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"os"
	"strings"

	"github.com/aws/aws-lambda-go/lambda"
	"github.com/aws/aws-lambda-go/lambdacontext"
	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/sns"
	"github.com/rs/zerolog"

	"github.com/amiferry/amiferry/shared/app/incident"
	"github.com/amiferry/amiferry/shared/client/accounts"
	"github.com/amiferry/amiferry/shared/client/awsconfig"
	"github.com/amiferry/amiferry/shared/client/clock"
	"github.com/amiferry/amiferry/shared/client/ledger"
	"github.com/amiferry/amiferry/shared/client/notify"
	"github.com/amiferry/amiferry/shared/client/stack/env"
	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/finding"
)

// Env is what a function is wired from.
type Env struct {
	Config config.Config
	AWS    aws.Config
	Clock  clock.Clock
	// Ledger is the stack's table. There is one, since each client would make its own connection.
	Ledger ledger.Store
}

// Access reaches the hub, and each member through the caller's role there.
func (e Env) Access(caller env.Caller) *accounts.Access {
	return accounts.New(e.Config, e.AWS, caller, e.Clock)
}

// Notifier publishes to the stack's topics.
func (e Env) Notifier() incident.Notifier {
	topics := notify.SNS{
		Client:   sns.NewFromConfig(e.AWS),
		TopicArn: os.Getenv(env.TopicArn), EventsTopicArn: os.Getenv(env.EventsTopicArn), ChatTopicArn: os.Getenv(env.ChatTopicArn),
	}
	return incident.Notifier{Publisher: topics, Ledger: e.Ledger, Clock: e.Clock}
}

// Func handles one invocation.
type Func[Out any] func(ctx context.Context, payload json.RawMessage) (Out, error)

// Start serves invocations until Lambda ends the process.
func Start[Out any](name string, wire func(Env) Func[Out]) {
	log := zerolog.New(finding.PlainLog{Out: os.Stdout}).Level(zerolog.InfoLevel).With().Timestamp().Str("function", name).Logger()
	cfg, cfgErr := config.Load(os.Getenv(env.Config))
	awsCfg, awsErr := awsconfig.Load(context.Background())
	setupErr := cmp.Or(cfgErr, awsErr)
	if hub := os.Getenv(env.Account); hub != "" {
		cfg = cfg.InHub(hub)
	} else if cfg.NamesAccounts() {
		setupErr = errors.New("the config names accounts, and " + env.Account + " does not say which is the hub; deploy the stack again")
	}
	// A bad set-up fails each invocation, so that the caller reads why.
	handle := Func[Out](func(context.Context, json.RawMessage) (out Out, _ error) { return out, setupErr })
	if setupErr == nil {
		table := ledger.Dynamo{Client: dynamodb.NewFromConfig(awsCfg), Table: os.Getenv(env.Table)}
		handle = wire(Env{Config: cfg, AWS: awsCfg, Clock: clock.Real{}, Ledger: table})
	}
	lambda.Start(func(ctx context.Context, payload json.RawMessage) (json.RawMessage, error) {
		fields := log.With()
		if call, ok := lambdacontext.FromContext(ctx); ok {
			fields = fields.Str("requestId", call.AwsRequestID)
			ctx = notify.As(ctx, call.InvokedFunctionArn, awsCfg.Region)
		}
		ctx = fields.Logger().WithContext(ctx)
		return plainly(ctx, handle, payload)
	})
}

// plainly runs a handler, and takes control characters out of its answer, or of
// its error, which Lambda's runtime also logs.
func plainly[Out any](ctx context.Context, handle Func[Out], payload json.RawMessage) (json.RawMessage, error) {
	out, err := handle(ctx, payload)
	if err != nil {
		zerolog.Ctx(ctx).Error().Err(err).Msg("the invocation failed")
		// Any other error keeps its type, which the caller sees.
		if text := strings.ReplaceAll(err.Error(), "\n", " "); text != finding.Plain(text) {
			err = errors.New(finding.Plain(text))
		}
		return nil, err
	}
	var answer bytes.Buffer
	enc := json.NewEncoder(&answer)
	enc.SetEscapeHTML(false)
	err = enc.Encode(out)
	return finding.PlainJSON(answer.Bytes()), err
}
