package notify

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sns"
	"github.com/aws/aws-sdk-go-v2/service/sns/types"
	"github.com/rs/zerolog"
)

type snsAPI interface {
	Publish(context.Context, *sns.PublishInput, ...func(*sns.Options)) (*sns.PublishOutput, error)
}

// SNS publishes to the stack's topics.
type SNS struct {
	Client   snsAPI
	TopicArn string
	// ChatTopicArn, if set, also gets each message, for Amazon Q Developer.
	ChatTopicArn string
}

// Publish sends text to email subscribers and JSON to all others, in several
// parts if one cannot hold every finding. Chat gets one message in any case.
func (s SNS) Publish(ctx context.Context, m Message) error {
	for _, p := range m.parts() {
		_, err := s.Client.Publish(ctx, &sns.PublishInput{
			TopicArn: &s.TopicArn, Subject: &p.Subject, MessageAttributes: attributes(p.Message),
			MessageStructure: aws.String("json"), Message: aws.String(p.body()),
		})
		if err != nil {
			return err
		}
	}
	if s.ChatTopicArn == "" {
		return nil
	}
	_, err := s.Client.Publish(ctx, &sns.PublishInput{TopicArn: &s.ChatTopicArn, Message: aws.String(chat(m)), MessageAttributes: attributes(m)})
	if err != nil {
		// Returning this would repeat the email on every sweep.
		zerolog.Ctx(ctx).Error().Err(err).Msg("the chat topic did not take the message")
	}
	return nil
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
	inert := strings.NewReplacer("`", "'", "<", "‹", "@", "＠")
	return encode(struct {
		Version string  `json:"version"`
		Source  string  `json:"source"`
		Content content `json:"content"`
	}{"1.0", "custom", content{
		TextType: "client-markdown", Title: inert.Replace(m.Subject),
		Description: fmt.Sprintf("```\n%s```", truncate(inert.Replace(m.Text), maxDescription)),
	}})
}

// encode is for values made of strings and numbers, which cannot fail.
func encode(value any) string {
	var b strings.Builder
	enc := json.NewEncoder(&b)
	enc.SetEscapeHTML(false)
	_ = enc.Encode(value)
	return strings.TrimSpace(b.String())
}
