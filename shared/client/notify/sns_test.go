package notify_test

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sns"

	"github.com/amiferry/amiferry/shared/client/notify"
	"github.com/amiferry/amiferry/shared/finding"
	ft "github.com/amiferry/amiferry/shared/sim/rigtest"
)

var changed, broken = found("a", finding.Changed, finding.CopyReady), found("a", finding.Attention, finding.CopyFailed)

func found(object string, state finding.State, reason finding.Reason) finding.Finding {
	return finding.Finding{Cluster: "prod", Object: object, State: state, Reason: reason, Message: "Words."}
}

// topics keeps what each topic was sent, and refuses one of them.
type topics struct {
	got    map[string]*sns.PublishInput
	refuse string
}

func (s topics) Publish(_ context.Context, in *sns.PublishInput, _ ...func(*sns.Options)) (*sns.PublishOutput, error) {
	if *in.TopicArn == s.refuse {
		return nil, errors.New("refused")
	}
	s.got[*in.TopicArn] = in
	return &sns.PublishOutput{}, nil
}

func publish(t *testing.T, refuse string, findings ...finding.Finding) (map[string]*sns.PublishInput, error) {
	s := topics{got: map[string]*sns.PublishInput{}, refuse: refuse}
	return s.got, notify.SNS{Client: s, TopicArn: "main", EventsTopicArn: "events", ChatTopicArn: "chat"}.Publish(t.Context(), notify.Compose(findings))
}

type bodies struct{ Default, Email string }

func decode[T any](t *testing.T, text string) (value T) {
	t.Helper()
	ft.Must(t, json.Unmarshal([]byte(text), &value))
	return value
}

func TestWhatSubscribersGet(t *testing.T) {
	moved, stuck := changed, found("b", finding.Attention, finding.CopyFailed)
	moved.From, moved.To, stuck.Next = "ami-1", "ami-2", "Run:\namiferry copy"
	got, err := publish(t, "", moved, stuck)
	ft.Must(t, err)
	main, body := got["main"], decode[bodies](t, *got["main"].Message)
	ft.Equal(t, "subject", *main.Subject, "amiferry: prod: needs you: b failed (+1 more)")
	ft.Equal(t, "structure", *main.MessageStructure, "json")
	ft.Equal(t, "email", body.Email, `Cluster prod

NEEDS YOU

* b (CopyFailed)
  Words.
  Next: Run:
        amiferry copy

DONE

* a (CopyReady)
  Words.
  ami-1 -> ami-2

Summary: 1 attention, 1 changed.

Keys, for amiferry silence:
cluster/prod/b/CopyFailed
`)
	ft.Keeps(t, "message.json", json.RawMessage(body.Default))
	// SNS passes attributes on only with a message that has no structure.
	ft.Equal(t, "the events topic's structure", got["events"].MessageStructure, nil)
	ft.Equal(t, "the events topic's message", []string{*got["events"].Subject, *got["events"].Message}, []string{*main.Subject, body.Default})
	// The words are for people, and have changed since. The form around them has not.
	reworded := strings.NewReplacer("b failed (+1 more)", "CopyFailed b (+1)", `\nSummary: 1 attention, 1 changed.\n`, "")
	ft.Keeps(t, "chat.json", json.RawMessage(reworded.Replace(*got["chat"].Message)))
	for topic, in := range got {
		attributes := map[string]string{}
		for name, value := range in.MessageAttributes {
			attributes[name] = *value.StringValue
		}
		ft.Equal(t, topic, attributes, map[string]string{"reason": "CopyFailed", "state": "attention", "cluster": "prod"})
	}
}

func TestAnyWordsFitAndAreInert(t *testing.T) {
	subject := regexp.MustCompile(`^[ -~]{1,99}$`)
	for _, unit := range []string{"x", `"`, "\n", "é", "\xff", "\x1b[2J\r\u202e\x00", "```<!channel> @here"} {
		f := broken
		f.Next = strings.Repeat(unit, 3000)
		if unit != "\n" {
			f.Object, f.Message = f.Next, f.Next
		}
		got := &queue{}
		ft.Must(t, notify.SNS{Client: got, TopicArn: "main", ChatTopicArn: "chat"}.Publish(t.Context(), notify.Compose(slices.Repeat([]finding.Finding{f}, 120))))
		parts, listed := got.sent[:len(got.sent)-1], 0
		all := func(holds func(in *sns.PublishInput) bool) bool {
			return !slices.ContainsFunc(parts, func(in *sns.PublishInput) bool { return !holds(in) })
		}
		for _, in := range parts {
			listed += len(decode[finding.Document](t, decode[bodies](t, *in.Message).Default).Findings)
		}
		body := decode[bodies](t, *parts[0].Message)
		chat := decode[struct{ Content struct{ Description string } }](t, *got.sent[len(parts)].Message).Content.Description
		for what, holds := range map[string]bool{
			"within 256 KiB":         all(func(in *sns.PublishInput) bool { return len(*in.Message) < 255<<10 }),
			"a legal subject":        all(func(in *sns.PublishInput) bool { return subject.MatchString(*in.Subject) }),
			"all listed":             listed == 120,
			"valid UTF-8":            all(func(in *sns.PublishInput) bool { return utf8.ValidString(*in.Message) }),
			"no control characters":  !strings.ContainsFunc(body.Email, func(r rune) bool { return r != '\n' && !unicode.IsGraphic(r) }),
			"chat within its limit":  len(chat) <= 8000,
			"chat in one code block": strings.Count(chat, "`") == 6 && !strings.ContainsAny(chat, "<@"),
		} {
			if !holds {
				t.Errorf("%q: not so: %s", unit, what)
			}
		}
	}
}

func TestARefusalIsRetriedUnlessItIsChats(t *testing.T) {
	for refuse, want := range map[string][]any{"main": {true, []string{"events"}}, "events": {true, []string{"chat", "main"}}, "chat": {false, []string{"events", "main"}}} {
		got, err := publish(t, refuse, broken)
		ft.Equal(t, refuse+": failed, delivered", []any{err != nil, slices.Sorted(maps.Keys(got))}, want)
	}
}

func TestTheEventsTopicGetsEveryPart(t *testing.T) {
	f := broken
	f.Message = strings.Repeat("x", 1500)
	got := &queue{}
	topics := notify.StackTopics(aws.Config{}, map[string]string{"TopicArn": "main", "EventsTopicArn": "events"})
	topics.Client = got
	ft.Must(t, topics.Publish(t.Context(), notify.Compose(slices.Repeat([]finding.Finding{f}, 400))))
	parts, listed := 0, 0
	for _, in := range got.sent {
		if *in.TopicArn == "events" {
			parts, listed = parts+1, listed+len(decode[finding.Document](t, *in.Message).Findings)
			ft.Equal(t, "state", *in.MessageAttributes["state"].StringValue, "attention")
		}
	}
	ft.Equal(t, "several parts, as many as the main topic's, with every finding", []any{parts > 1, 2 * parts, listed}, []any{true, len(got.sent), 400})
}

func TestAReleasesNameCanBeCopiedFromChat(t *testing.T) {
	f := broken
	f.Next = "amiferry deny al2023@v20260714"
	got, err := publish(t, "", f)
	ft.Must(t, err)
	ft.Equal(t, "the command is whole", strings.Contains(*got["chat"].Message, f.Next), true)
}
