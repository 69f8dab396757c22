// Package bootstrap starts a Lambda function: it reads the environment, sets up
// logging, and hands each invocation to a handler.
package bootstrap

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"os"
	"runtime"
	"runtime/debug"

	"github.com/aws/aws-lambda-go/lambda"
	"github.com/aws/aws-lambda-go/lambdacontext"
	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/sns"
	"github.com/rs/zerolog"

	"github.com/amiferry/amiferry/shared/client/accounts"
	"github.com/amiferry/amiferry/shared/client/awsconfig"
	"github.com/amiferry/amiferry/shared/client/clock"
	"github.com/amiferry/amiferry/shared/client/ledger"
	"github.com/amiferry/amiferry/shared/client/notify"
	"github.com/amiferry/amiferry/shared/client/stack/env"
	"github.com/amiferry/amiferry/shared/config"
)

// Env is what a function is wired from.
type Env struct {
	Config config.Config
	AWS    aws.Config
	Clock  clock.Clock
}

// Ledger is the stack's table.
func (e Env) Ledger() ledger.Store {
	return ledger.Dynamo{Client: dynamodb.NewFromConfig(e.AWS), Table: os.Getenv(env.Table)}
}

// Access reaches the hub, and each member through the caller's role there.
func (e Env) Access(caller env.Caller) *accounts.Access {
	return accounts.New(e.Config, e.AWS, caller, e.Clock)
}

// Notifier publishes to the stack's topics.
func (e Env) Notifier() notify.Notifier {
	topics := notify.SNS{Client: sns.NewFromConfig(e.AWS), TopicArn: os.Getenv(env.TopicArn), ChatTopicArn: os.Getenv(env.ChatTopicArn)}
	return notify.Notifier{Publisher: topics, Ledger: e.Ledger(), Clock: e.Clock}
}

// Func handles one invocation.
type Func[Out any] func(ctx context.Context, payload json.RawMessage) (Out, error)

// Start serves invocations until Lambda ends the process.
func Start[Out any](name string, wire func(Env) Func[Out]) {
	collectOftenSoon()
	log := zerolog.New(os.Stdout).Level(zerolog.InfoLevel).With().Timestamp().Str("function", name).Logger()
	var handle Func[Out]
	cfg, cfgErr := config.Load(os.Getenv(env.Config))
	awsCfg, awsErr := awsconfig.Load(context.Background())
	setupErr := cmp.Or(cfgErr, awsErr)
	if hub := os.Getenv(env.Account); hub != "" {
		cfg = cfg.InHub(hub)
	} else if cfg.NamesAccounts() {
		setupErr = errors.New("the config names accounts, and " + env.Account + " does not say which is the hub; deploy the stack again")
	}
	if setupErr == nil {
		handle = wire(Env{Config: cfg, AWS: awsCfg, Clock: clock.Real{}})
	}
	lambda.Start(func(ctx context.Context, payload json.RawMessage) (out Out, err error) {
		fields := log.With()
		if call, ok := lambdacontext.FromContext(ctx); ok {
			fields = fields.Str("requestId", call.AwsRequestID)
			ctx = notify.As(ctx, call.InvokedFunctionArn, awsCfg.Region)
		}
		ctx = fields.Logger().WithContext(ctx)
		// A bad set-up fails each invocation, so that the caller reads why.
		if err = setupErr; err == nil {
			out, err = handle(ctx, payload)
		}
		if err != nil {
			zerolog.Ctx(ctx).Error().Err(err).Msg("the invocation failed")
		}
		return out, err
	})
}

// collectOftenSoon ends the stack's high GOGC with the first collection, which
// is when the cleanup runs. It is meant for the cold start alone, and would
// multiply the peak memory of a large cluster. A run mostly waits for the network,
// so it can afford half of Go's default.
func collectOftenSoon() {
	runtime.AddCleanup(new(*int), func(percent int) { debug.SetGCPercent(percent) }, 50)
}
