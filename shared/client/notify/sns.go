package notify

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sns"
	"github.com/aws/aws-sdk-go-v2/service/sns/types"
	"github.com/rs/zerolog"

	"github.com/amiferry/amiferry/shared/client/stack/env"
)

type snsAPI interface {
	Publish(context.Context, *sns.PublishInput, ...func(*sns.Options)) (*sns.PublishOutput, error)
}

// SNS publishes to the stack's topics.
type SNS struct {
	Client   snsAPI
	TopicArn string
	// EventsTopicArn, if set, also gets each message, as plain JSON for programs.
	// SNS does not pass on the attributes of a message that has a text for each protocol.
	EventsTopicArn string
	// ChatTopicArn, if set, also gets each message, for Amazon Q Developer.
	ChatTopicArn string
	// ChatRefused, if set, hears of the chat topic's refusals, which are otherwise logged.
	ChatRefused func(error)
}

// StackTopics publishes to the topics that a stack's outputs name. home is in the stack's region.
func StackTopics(home aws.Config, outputs map[string]string) SNS {
	return SNS{
		Client:   sns.NewFromConfig(home),
		TopicArn: outputs[env.OutputTopic], EventsTopicArn: outputs[env.OutputEventsTopic], ChatTopicArn: outputs[env.OutputChatTopic],
	}
}

// Publish sends text to email subscribers and JSON to all others, in several
// parts if one cannot hold every finding. Chat gets one message in any case.
//
// The main topic and the events topic are each tried, whatever the other says. If
// either refuses, the caller sends the message again: a repeat is better than a lost page.
func (s SNS) Publish(ctx context.Context, m Message) error {
	parts := m.parts()
	var eventsErr error
	mainErr := s.publishParts(ctx, s.TopicArn, parts, aws.String("json"), part.body)
	if s.EventsTopicArn != "" {
		eventsErr = s.publishParts(ctx, s.EventsTopicArn, parts, nil, part.document)
	}
	if mainErr == nil && s.ChatTopicArn != "" {
		s.publishChat(ctx, m)
	}
	return errors.Join(mainErr, eventsErr)
}

func (s SNS) publishParts(ctx context.Context, topic string, parts []part, structure *string, text func(part) string) error {
	for _, p := range parts {
		_, err := s.Client.Publish(ctx, &sns.PublishInput{
			TopicArn: &topic, Subject: &p.Subject, MessageAttributes: attributes(p.Message), MessageStructure: structure, Message: aws.String(text(p)),
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (s SNS) publishChat(ctx context.Context, m Message) {
	_, err := s.Client.Publish(ctx, &sns.PublishInput{TopicArn: &s.ChatTopicArn, Message: aws.String(chat(m)), MessageAttributes: attributes(m)})
	// Returning this would repeat the email on every sweep.
	if err != nil && s.ChatRefused != nil {
		s.ChatRefused(err)
	} else if err != nil {
		zerolog.Ctx(ctx).Error().Err(err).Msg("the chat topic did not take the message")
	}
}

// attributes describe the most urgent finding, for filter policies.
func attributes(m Message) map[string]types.MessageAttributeValue {
	values := map[string]types.MessageAttributeValue{}
	if len(m.Findings) == 0 {
		return values
	}
	f := m.Findings[0]
	for name, value := range map[string]string{"reason": string(f.Reason), "state": string(f.State), "account": f.Account, "cluster": f.Cluster, "mirror": f.Mirror} {
		if value != "" {
			values[name] = types.MessageAttributeValue{DataType: aws.String("String"), StringValue: &value}
		}
	}
	return values
}

// chat is an Amazon Q custom notification. The text goes in a code block, so
// that nothing from a cluster becomes a link or a mention.
func chat(m Message) string {
	type content struct {
		TextType    string `json:"textType"`
		Title       string `json:"title"`
		Description string `json:"description"`
	}
	const maxDescription = 7900
	return encode(struct {
		Version string  `json:"version"`
		Source  string  `json:"source"`
		Content content `json:"content"`
	}{"1.0", "custom", content{
		TextType: "client-markdown", Title: inert(m.Subject),
		Description: fmt.Sprintf("```\n%s```", Truncate(inert(m.Text), maxDescription)),
	}})
}

// atSign matches each @, and what makes it part of a release's name, as in al2023@v20260714.
var atSign = regexp.MustCompile(`[[:alnum:]]@v?\d|@`)

// inert replaces what could end a code block or mention someone. A release's name stays, so that its command can be copied.
func inert(text string) string {
	return atSign.ReplaceAllStringFunc(strings.NewReplacer("`", "'", "<", "‹").Replace(text), func(match string) string {
		if match == "@" {
			return "＠"
		}
		return match
	})
}

// encode is for values made of strings and numbers, which cannot fail.
func encode(value any) string {
	var b strings.Builder
	enc := json.NewEncoder(&b)
	enc.SetEscapeHTML(false)
	_ = enc.Encode(value)
	return strings.TrimSpace(b.String())
}
