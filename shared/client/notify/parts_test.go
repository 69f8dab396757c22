package notify_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/sns"

	"github.com/amiferry/amiferry/shared/app/incident"
	"github.com/amiferry/amiferry/shared/client/notify"
	"github.com/amiferry/amiferry/shared/finding"
	ft "github.com/amiferry/amiferry/shared/sim/rigtest"
)

// queue keeps what SNS took, in order. As SNS does, it refuses over 256 KiB, attributes included.
type queue struct {
	sent []*sns.PublishInput
	// room, if set, is how many messages it takes before it fails.
	room int
}

func (q *queue) Publish(_ context.Context, in *sns.PublishInput, _ ...func(*sns.Options)) (*sns.PublishOutput, error) {
	size := len(*in.Message)
	for name, value := range in.MessageAttributes {
		size += len(name) + len(*value.DataType) + len(*value.StringValue)
	}
	if size > 256<<10 || q.room > 0 && len(q.sent) == q.room {
		return nil, errors.New("refused")
	}
	q.sent = append(q.sent, in)
	return &sns.PublishOutput{}, nil
}

func brokenSets(n int) (findings []finding.Finding) {
	for i := range n {
		name := fmt.Sprint("prod-x7k2p-worker-", i)
		f := found("machineset/"+name, finding.Attention, finding.OverrideBroken)
		f.Message = name + strings.Repeat(" cannot launch,", 12)
		findings = append(findings, f)
	}
	return findings
}

func TestTheJSONKeepsEveryFindingInAsFewMessagesAsHoldThem(t *testing.T) {
	const function = "arn:aws:lambda:eu-west-1:111122223333:function:reconcile"
	type document struct {
		finding.Document
		Part, Parts                  int
		Time, Actor, Account, Region string
	}
	for sets, want := range map[int]int{500: 1, 2000: 4} {
		w, q, findings := ft.New(t, "{}"), &queue{}, brokenSets(sets)
		w.Notifier.Publisher = notify.SNS{Client: q, TopicArn: "main"}
		ft.Must(t, w.Notifier.Send(notify.As(t.Context(), function, "eu-west-1"), incident.Report{Scope: "cluster/prod", Findings: findings}))
		ft.Equal(t, "messages", len(q.sent), want)
		var got []finding.Finding
		for i, in := range q.sent {
			body := decode[bodies](t, *in.Message)
			doc, subject, place := decode[document](t, body.Default), fmt.Sprintf("amiferry: prod: needs you: %d MachineSets cannot launch nodes", sets), []int{0, 0}
			if want > 1 {
				subject, place = fmt.Sprintf("%s [%d/%d]", subject, i+1, want), []int{i + 1, want}
			}
			ft.Equal(t, "envelope", []any{*in.Subject, []int{doc.Part, doc.Parts}, doc.Schema, doc.Time, doc.Actor, doc.Account, doc.Region, *in.MessageAttributes["state"].StringValue},
				[]any{subject, place, 1, "2026-09-01T09:00:00Z", function, "111122223333", "eu-west-1", "attention"})
			if len(body.Email) >= 4000 || !strings.Contains(body.Email, function+"\nCluster prod") || !strings.Contains(body.Email, fmt.Sprintf("Summary: %d attention.\n\nKeys", sets)) {
				t.Errorf("mail %d:\n%s", i+1, body.Email)
			}
			got = append(got, doc.Findings...)
		}
		for i, f := range findings {
			findings[i] = f.Keyed()
		}
		ft.Equal(t, "findings", got, findings)
	}
}

func TestARefusedPartIsSentByTheNextRun(t *testing.T) {
	w, q := ft.New(t, "{}"), &queue{room: 1}
	w.Notifier.Publisher = notify.SNS{Client: q, TopicArn: "main"}
	report := incident.Report{Scope: "cluster/prod", Findings: brokenSets(700)}
	if w.Notifier.Send(t.Context(), report) == nil {
		t.Fatal("the refusal was hidden")
	}
	*q = queue{}
	ft.Must(t, errors.Join(w.Notifier.Send(t.Context(), report), w.Notifier.Send(t.Context(), report)))
	ft.Equal(t, "parts", len(q.sent), 2)
}
