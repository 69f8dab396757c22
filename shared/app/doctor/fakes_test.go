package doctor

import (
	"context"
	"encoding/base64"
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/cloudtrail"
	trailtypes "github.com/aws/aws-sdk-go-v2/service/cloudtrail/types"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/kms"
	kmstypes "github.com/aws/aws-sdk-go-v2/service/kms/types"
	"github.com/aws/aws-sdk-go-v2/service/sns"
	snstypes "github.com/aws/aws-sdk-go-v2/service/sns/types"
	"github.com/aws/aws-sdk-go-v2/service/sqs"

	"github.com/amiferry/amiferry/shared/app/incident"
	"github.com/amiferry/amiferry/shared/client/clock"
	"github.com/amiferry/amiferry/shared/client/cloud"
	"github.com/amiferry/amiferry/shared/client/kube"
	"github.com/amiferry/amiferry/shared/client/ledger"
	"github.com/amiferry/amiferry/shared/client/stack"
	"github.com/amiferry/amiferry/shared/client/stack/env"
	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/sim/ec2sim"
)

const (
	topic       = "arn:aws:sns:eu-west-1:111122223333:main"
	chatTopic   = "arn:aws:sns:eu-west-1:111122223333:chat"
	pagingTopic = "arn:aws:sns:eu-west-1:111122223333:paging"
)

// account is a set-up in good health, for each case to break in one way.
type account struct {
	Doctor
	ec2    *ec2sim.Sim
	server *httptest.Server

	errs        map[string]error // by service
	trails      []trailtypes.Trail
	logging     bool
	selectors   cloudtrail.GetEventSelectorsOutput
	subscribers map[string][]snstypes.Subscription
	letters     map[string]string
	kmsKey      kmstypes.KeyMetadata
	user        string
	allowed     bool
	// defaultEBSKey is set if encryption by default is on.
	defaultEBSKey string
}

func newAccount(t *testing.T) *account {
	t.Helper()
	cfg, err := config.Parse("amiferry.yaml", []byte(`{region: eu-west-1, notify: {emails: Ops@example.com, slack: true, paging: true},
		copies: {kmsKeys: {eu-west-1: alias/k}}, clusters: {name: prod, kubeconfigSecret: s}}`))
	if err != nil {
		t.Fatal(err)
	}
	digest, _ := cfg.Digest()
	a := &account{
		ec2: ec2sim.New(clock.Real{}), errs: map[string]error{}, trails: []trailtypes.Trail{{Name: new("t")}}, logging: true,
		subscribers: map[string][]snstypes.Subscription{
			topic:       {{SubscriptionArn: new(topic + ":1"), Endpoint: new("ops@example.com")}},
			chatTopic:   {{SubscriptionArn: new(chatTopic + ":1")}},
			pagingTopic: {{SubscriptionArn: new(pagingTopic + ":1")}},
		},
		letters: map[string]string{"q/events": "0", "q/wakeups": "0"},
		kmsKey:  kmstypes.KeyMetadata{KeyState: kmstypes.KeyStateEnabled, KeySpec: kmstypes.KeySpecSymmetricDefault},
		user:    "token: made-up", allowed: true,
	}
	a.server = httptest.NewServer(confined(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, `{"status": {"allowed": %t}}`, a.allowed)
	})))
	t.Cleanup(a.server.Close)
	a.Doctor = Doctor{
		Config: cfg, Clock: clock.Real{}, Connect: kube.FromSecrets(a, clock.Real{}), Cloud: cloud.New(a.ec2.Config(ec2sim.Account, cfg.Region)),
		Trails: a, Topics: a, Queues: a, Keys: a, EC2: a,
		Stack: stack.Stack{Status: "CREATE_COMPLETE", Ledger: &ledger.Memory{}, Outputs: map[string]string{
			env.OutputConfigDigest: digest, env.OutputTopic: topic, env.OutputChatTopic: chatTopic, env.OutputPagingTopic: pagingTopic,
			env.OutputEventDeadLetters: "q/events", env.OutputWakeupDeadLetters: "q/wakeups",
		}},
	}
	a.Written = &a.Config
	a.swept(t.Context(), time.Now())
	return a
}

func (a *account) swept(ctx context.Context, at time.Time) {
	ledger.Sweeps(a.Stack.Ledger).Update(ctx, incident.ClusterScope("prod"), func(s *ledger.Sweep) { s.At = at })
}

func (a *account) tokenEndsIn(d time.Duration) {
	a.user = "token: h." + base64.RawURLEncoding.EncodeToString(fmt.Appendf(nil, `{"exp": %d}`, time.Now().Add(d).Unix())) + ".s"
}

func (a *account) Read(context.Context, string) ([]byte, error) {
	return fmt.Appendf(nil, "clusters: [{name: c, cluster: {server: %q}}]\nusers: [{name: u, user: {%s}}]\ncontexts: [{name: x, context: {cluster: c, user: u}}]", a.server.URL, a.user), a.errs["secrets"]
}

func (a *account) DescribeTrails(context.Context, *cloudtrail.DescribeTrailsInput, ...func(*cloudtrail.Options)) (*cloudtrail.DescribeTrailsOutput, error) {
	return &cloudtrail.DescribeTrailsOutput{TrailList: a.trails}, nil
}

func (a *account) GetTrailStatus(context.Context, *cloudtrail.GetTrailStatusInput, ...func(*cloudtrail.Options)) (*cloudtrail.GetTrailStatusOutput, error) {
	return &cloudtrail.GetTrailStatusOutput{IsLogging: &a.logging}, a.errs["cloudtrail"]
}

func (a *account) GetEventSelectors(context.Context, *cloudtrail.GetEventSelectorsInput, ...func(*cloudtrail.Options)) (*cloudtrail.GetEventSelectorsOutput, error) {
	return &a.selectors, nil
}

func (a *account) ListSubscriptionsByTopic(_ context.Context, in *sns.ListSubscriptionsByTopicInput, _ ...func(*sns.Options)) (*sns.ListSubscriptionsByTopicOutput, error) {
	return &sns.ListSubscriptionsByTopicOutput{Subscriptions: a.subscribers[*in.TopicArn]}, nil
}

func (a *account) GetQueueAttributes(_ context.Context, in *sqs.GetQueueAttributesInput, _ ...func(*sqs.Options)) (*sqs.GetQueueAttributesOutput, error) {
	return &sqs.GetQueueAttributesOutput{Attributes: map[string]string{string(in.AttributeNames[0]): a.letters[*in.QueueUrl]}}, nil
}

func (a *account) DescribeKey(context.Context, *kms.DescribeKeyInput, ...func(*kms.Options)) (*kms.DescribeKeyOutput, error) {
	return &kms.DescribeKeyOutput{KeyMetadata: &a.kmsKey}, a.errs["kms"]
}

func (a *account) DescribeImages(ctx context.Context, in *ec2.DescribeImagesInput, options ...func(*ec2.Options)) (*ec2.DescribeImagesOutput, error) {
	if err := a.errs["images"]; err != nil {
		return nil, err
	}
	return ec2.NewFromConfig(a.ec2.Config(ec2sim.Account, a.Config.Region)).DescribeImages(ctx, in, options...)
}

func (a *account) GetEbsEncryptionByDefault(context.Context, *ec2.GetEbsEncryptionByDefaultInput, ...func(*ec2.Options)) (*ec2.GetEbsEncryptionByDefaultOutput, error) {
	return &ec2.GetEbsEncryptionByDefaultOutput{EbsEncryptionByDefault: new(a.defaultEBSKey != "")}, a.errs["ebs"]
}

func (a *account) GetEbsDefaultKmsKeyId(context.Context, *ec2.GetEbsDefaultKmsKeyIdInput, ...func(*ec2.Options)) (*ec2.GetEbsDefaultKmsKeyIdOutput, error) { //nolint:revive,staticcheck // the SDK's name
	return &ec2.GetEbsDefaultKmsKeyIdOutput{KmsKeyId: &a.defaultEBSKey}, nil
}
