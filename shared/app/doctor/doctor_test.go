package doctor

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	trailtypes "github.com/aws/aws-sdk-go-v2/service/cloudtrail/types"
	kmstypes "github.com/aws/aws-sdk-go-v2/service/kms/types"
	"github.com/aws/smithy-go"
	"github.com/google/go-cmp/cmp"

	"github.com/amiferry/amiferry/shared/app/incident"
	"github.com/amiferry/amiferry/shared/client/awsconfig"
	"github.com/amiferry/amiferry/shared/client/ledger"
	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/sim/ec2sim"
)

var errDenied = &smithy.GenericAPIError{Code: "AccessDeniedException"}

// spiedLedger counts the reads of each kind, and refuses those of one as the table would.
type spiedLedger struct {
	ledger.Store
	denied string
	reads  map[string]int
}

func (a *account) spy(denied string) (reads map[string]int) {
	reads = map[string]int{}
	a.Stack.Ledger = spiedLedger{a.Stack.Ledger, denied, reads}
	return reads
}

func (l spiedLedger) Get(ctx context.Context, kind, name string) (ledger.Item, error) {
	if l.reads[kind]++; kind == l.denied {
		return ledger.Item{}, awsconfig.Explain("read the ledger", errDenied)
	}
	return l.Store.Get(ctx, kind, name)
}

func TestEachRecordOfASweepIsReadOnce(t *testing.T) {
	a := newAccount(t)
	reads := a.spy("")
	a.Run(t.Context())
	if diff := cmp.Diff(map[string]int{"sweep": 1, "notified": 1}, reads); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestEveryCheckPassesOnAHealthySetUp(t *testing.T) {
	var got []string
	for _, f := range newAccount(t).Run(t.Context()) {
		got = append(got, f.Object)
		if f.State != finding.OK {
			t.Errorf("%+v", f)
		}
	}
	want := []string{"stack/amiferry", "topic", "topic/chat", "topic/paging", "queues", "trail/eu-west-1", "region/eu-west-1", "region/us-east-1", "key/eu-west-1/alias/k", "secret/s", "admission/amiferry", "function/reconcile"}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestEachFaultFailsOneCheckWithItsFix(t *testing.T) {
	ctx := t.Context()
	basic := func(kind trailtypes.ReadWriteType) func(*account) {
		return func(a *account) { a.selectors.EventSelectors = []trailtypes.EventSelector{{ReadWriteType: kind}} }
	}
	advanced := func(category string, readOnly ...string) func(*account) {
		fields := []trailtypes.AdvancedFieldSelector{{Field: new("eventCategory"), Equals: []string{category}}}
		if readOnly != nil {
			fields = append(fields, trailtypes.AdvancedFieldSelector{Field: new("readOnly"), Equals: readOnly})
		}
		return func(a *account) {
			a.selectors.AdvancedEventSelectors = []trailtypes.AdvancedEventSelector{{FieldSelectors: fields}}
		}
	}
	const noTrail, badKey = "trail/eu-west-1 TrailMissing warning", "key/eu-west-1/alias/k KeyUnusable attention"
	for name, tc := range map[string]struct {
		change    func(*account)
		want, fix string
	}{
		"no stack":      {func(a *account) { a.StackErr = finding.Problemf(finding.StackMissing, "cdk deploy", "none") }, "stack/amiferry StackMissing attention", "cdk deploy"},
		"failed stack":  {func(a *account) { a.Stack.Status = "UPDATE_ROLLBACK_FAILED" }, "stack/amiferry StackMissing attention", "events"},
		"edited config": {func(a *account) { a.Config.Trail = new(true) }, "stack/amiferry ConfigDiffers attention", "cdk deploy"},

		"unconfirmed email": {func(a *account) { a.subscribers[topic][0].SubscriptionArn = new("PendingConfirmation") }, "subscription/Ops@example.com NobodyListens attention", "Ops@example.com --region eu-west-1"},
		"no subscriber": {func(a *account) {
			a.Config.Notify.Emails, a.subscribers[topic] = nil, nil
			a.Stack.Outputs["ConfigDigest"], _ = a.Config.Digest()
		}, "topic NobodyListens warning", "notify.emails"},
		"no chat channel":   {func(a *account) { a.subscribers[chatTopic] = nil }, "topic/chat NobodyListens warning", chatTopic},
		"no pager":          {func(a *account) { a.subscribers[pagingTopic] = nil }, "topic/paging NobodyListens attention", pagingTopic},
		"unconfirmed pager": {func(a *account) { a.subscribers[pagingTopic][0].SubscriptionArn = new("PendingConfirmation") }, "topic/paging NobodyListens attention", pagingTopic},
		"dead events":       {func(a *account) { a.letters["q/events"] = "1" }, "queue/events DeadLetters attention", "purge-queue --queue-url q/events --region eu-west-1"},
		"dead wake-ups":     {func(a *account) { a.letters["q/wakeups"] = "2" }, "queue/wakeups DeadLetters attention", "receive-message"},

		"no trail":         {func(a *account) { a.trails = nil }, noTrail, "trail: true"},
		"stopped trail":    {func(a *account) { a.logging = false }, noTrail, "trail: true"},
		"unreadable trail": {func(a *account) { a.errs["cloudtrail"] = errDenied }, "trail/eu-west-1 AWSAccessDenied attention", "IAM"},
		"all events":       {change: basic(trailtypes.ReadWriteTypeAll)},
		"writes only":      {basic(trailtypes.ReadWriteTypeWriteOnly), noTrail, "read and write"},
		"writes only, and no OKD": {change: func(a *account) {
			basic(trailtypes.ReadWriteTypeWriteOnly)(a)
			a.Config.Clusters[0].Kind = "karpenter"
			a.Stack.Outputs["ConfigDigest"], _ = a.Config.Digest()
		}},
		"reads only":            {basic(trailtypes.ReadWriteTypeReadOnly), noTrail, "read and write"},
		"advanced, all":         {change: advanced("Management")},
		"advanced, writes only": {advanced("Management", "false"), noTrail, "read and write"},
		"advanced, data only":   {advanced("Data"), noTrail, "management"},

		"disabled region": {func(a *account) {
			a.ec2.Fail("GetAllowedImagesSettings", "eu-west-1", 9, ec2sim.ErrRegionDisabled)
		}, "region/eu-west-1 RegionDisabled attention", "Enable"},
		"Allowed AMIs at the source": {func(a *account) { a.ec2.AllowedProviders = map[string][]string{"us-east-1": {"amazon"}} }, "region/us-east-1 AllowedAMIs warning", "criteria"},
		"missing key":                {func(a *account) { a.errs["kms"] = &kmstypes.NotFoundException{} }, badKey, "key"},
		"disabled key":               {func(a *account) { a.kmsKey.KeyState = kmstypes.KeyStatePendingDeletion }, badKey, "key"},
		"asymmetric key":             {func(a *account) { a.kmsKey.KeySpec = kmstypes.KeySpecRsa2048 }, badKey, "key"},

		"missing secret":  {func(a *account) { a.errs["secrets"] = finding.Problemf(finding.SecretUnreadable, "connect", "none") }, "secret/s SecretUnreadable attention", "connect"},
		"unusable secret": {func(a *account) { a.user = "exec: {command: aws}" }, "secret/s KubeconfigInvalid attention", "amiferry connect"},
		"token ends soon": {func(a *account) { a.tokenEndsIn(24 * time.Hour) }, "secret/s CredentialExpiring warning", "--rotate"},
		"token has ended": {func(a *account) { a.tokenEndsIn(-time.Hour) }, "secret/s CredentialRejected attention", "--rotate"},
		"missing RBAC":    {func(a *account) { a.allowed = false }, "secret/s ClusterForbidden attention", "amiferry connect"},
		"server is down":  {func(a *account) { a.server.Close() }, "secret/s ClusterUnreachable attention", "server"},
		"another cluster": {change: func(a *account) { a.Only, a.allowed = "staging", false }},

		"never swept":       {func(a *account) { a.swept(ctx, time.Time{}) }, "function/reconcile SweepOverdue waiting", "5 minutes"},
		"sweep overdue":     {func(a *account) { a.swept(ctx, time.Now().Add(-time.Hour)) }, "function/reconcile SweepOverdue attention", "logs"},
		"unreadable ledger": {func(a *account) { a.spy("sweep") }, "function/reconcile AWSAccessDenied attention", "IAM"},
		"unreadable alerts": {func(a *account) { a.spy("notified") }, "function/reconcile AWSAccessDenied attention", "IAM"},
		"only the function cannot reach the server": {func(a *account) {
			incident.Records(a.Stack.Ledger).Update(ctx, incident.ClusterScope("prod"), func(r *incident.Record) {
				r.Open = map[string]incident.OpenAlert{"x": {Object: "cluster", Reason: finding.ClusterUnreachable, State: finding.Attention}}
			})
		}, "function/reconcile ClusterUnreachable attention", "`network`"},
		"EKS does not let the function in": {func(a *account) {
			incident.Records(a.Stack.Ledger).Update(ctx, incident.ClusterScope("prod"), func(r *incident.Record) {
				r.Open = map[string]incident.OpenAlert{"x": {Object: "cluster", Reason: finding.AccessEntryMissing, State: finding.Attention}}
			})
		}, "function/reconcile AccessEntryMissing attention", "connect --rotate"},
	} {
		t.Run(name, func(t *testing.T) {
			a := newAccount(t)
			tc.change(a)
			var got []string
			for _, f := range a.Run(ctx) {
				if f.State == finding.OK {
					continue
				}
				got = append(got, fmt.Sprint(f.Object, " ", f.Reason, " ", f.State))
				if !strings.Contains(f.Next, tc.fix) {
					t.Errorf("%q lacks %q", f.Next, tc.fix)
				}
			}
			if diff := cmp.Diff(tc.want, strings.Join(got, "; ")); diff != "" {
				t.Error(diff)
			}
		})
	}
}
