// Package env names what the stack, the functions and the CLI must agree on.
package env

// Environment variables that the stack sets.
const (
	Config         = "AMIFERRY_CONFIG"
	TopicArn       = "AMIFERRY_TOPIC_ARN"
	ChatTopicArn   = "AMIFERRY_CHAT_TOPIC_ARN"
	EventsTopicArn = "AMIFERRY_EVENTS_TOPIC_ARN"
	Table          = "AMIFERRY_TABLE"
	QueueURL       = "AMIFERRY_QUEUE_URL"
)

// SweepFinished is the log message that the silence alarm counts.
const SweepFinished = "sweep finished"

// The stack's outputs.
const (
	OutputCopyFunction      = "CopyFunctionName"
	OutputTriageFunction    = "TriageFunctionArn"
	OutputTopic             = "TopicArn"
	OutputChatTopic         = "ChatTopicArn"
	OutputEventsTopic       = "EventsTopicArn"
	OutputPagingTopic       = "PagingTopicArn"
	OutputTable             = "TableName"
	OutputEventDeadLetters  = "EventDeadLetterQueueUrl"
	OutputWakeupDeadLetters = "WakeupDeadLetterQueueUrl"
	OutputConfigDigest      = "ConfigDigest"
	// OutputControls lists the controls that its functions heed. Earlier releases have none.
	OutputControls = "Controls"
)
