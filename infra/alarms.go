package infra

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awscloudwatch"
	"github.com/aws/aws-cdk-go/awscdk/v2/awscloudwatchactions"
	"github.com/aws/aws-cdk-go/awscdk/v2/awslambda"
	"github.com/aws/aws-cdk-go/awscdk/v2/awslogs"

	"github.com/amiferry/amiferry/shared/client/event"
	"github.com/amiferry/amiferry/shared/client/stack/env"
)

func (b *builder) addAlarms(names []string) {
	// Lambda counts crashes and timeouts. The log has what a function survived,
	// such as a ledger that is down.
	failures := map[string]awscloudwatch.IMetric{}
	terms := append([]string{"logged"}, names...)
	for _, name := range names {
		failures[name] = b.functions[name].MetricErrors(nil)
		failures["logged"] = b.countLogs(name, "LoggedErrors", "$.level", "error")
	}
	b.alarm("Errors", "An amiferry function failed or logged an error. Search its log for level error.", sum(failures, terms), false)

	b.alarm("DeadLetters", "An event or a wake-up could not be handled. The sweep makes up for it. Read and purge the dead-letter queues.", sum(map[string]awscloudwatch.IMetric{
		"events":  b.deadEvents.MetricApproximateNumberOfMessagesVisible(nil),
		"wakeups": b.deadWakeups.MetricApproximateNumberOfMessagesVisible(nil),
	}, []string{"events", "wakeups"}), false)

	sweeps := map[string]bool{fnCopy: true, fnReconcile: len(b.cfg.Clusters) > 0, fnDiscover: len(b.cfg.Mirrors) > 0}
	for _, name := range names {
		if sweeps[name] {
			b.alarm(title(name)+"Silence", "amiferry's "+name+" function has finished no sweep for 30 minutes. Run amiferry doctor.",
				b.countLogs(name, title(name)+"Sweeps", "$.message", env.SweepFinished), true)
		}
	}
	b.addNetworkAlarms()
	if b.pagingTopic != nil && len(b.cfg.Clusters) > 0 {
		b.addNodeAlarms()
	}
}

// addNetworkAlarms adds what the shared log cannot show: a function that crashes, and
// one that is silent while the others' sweeps go on.
func (b *builder) addNetworkAlarms() {
	if len(b.networks) == 0 {
		return
	}
	silence := func(id, which string, f awslambda.Function) {
		finished := awscloudwatch.NewMathExpression(&awscloudwatch.MathExpressionProps{
			Expression: new("runs - failures"), UsingMetrics: &map[string]awscloudwatch.IMetric{"runs": f.MetricInvocations(nil), "failures": f.MetricErrors(nil)},
		})
		b.alarm(id+"Silence", "amiferry's "+which+" has finished no run for 30 minutes. Run amiferry status.", finished, true)
	}
	if b.clustersIn("") > 0 {
		silence("MainNetwork", "main reconcile function", b.functions[fnReconcile].Function)
	}
	const mostMetrics = 10 // in one alarm
	for i, some := range slices.Collect(slices.Chunk(b.networks, mostMetrics)) {
		failures := map[string]awscloudwatch.IMetric{}
		for _, n := range some {
			failures["network"+n.id] = n.MetricErrors(nil)
			silence("Network"+n.id, "reconcile function in "+n.vpc, n.Function)
		}
		b.alarm(fmt.Sprint("NetworkErrors", i+1), "amiferry's reconcile function failed in one of its networks. Search reconcile's log for level error.",
			sum(failures, slices.Sorted(maps.Keys(failures))), false)
	}
}

// addNodeAlarms pages for each cluster by itself, so that one which stays broken
// does not hide the next.
func (b *builder) addNodeAlarms() {
	// A stack holds 500 resources. A larger fleet shares one alarm.
	const mostAlarms = 100
	props := &awslogs.MetricFilterProps{
		LogGroup: b.functions[fnReconcile].logs, FilterPattern: awslogs.FilterPattern_StringValue(new("$.message"), new("="), new(env.CannotAddNodes)),
		MetricNamespace: new(b.metricNamespace()), MetricName: new("CannotAddNodes"),
	}
	shared := len(b.cfg.Clusters) > mostAlarms
	if !shared {
		props.Dimensions = &map[string]*string{"Cluster": new("$.cluster")}
	}
	metric := awslogs.NewMetricFilter(b.scope, new("CannotAddNodes"), props).Metric(perSweep())
	if shared {
		b.page("CannotAddNodes", "A cluster has been unable to add nodes for two sweeps. Run amiferry status.", metric)
		return
	}
	for _, c := range b.cfg.Clusters {
		b.page("CannotAddNodes-"+c.Name, "Cluster "+c.Name+" has been unable to add nodes for two sweeps. Run amiferry status --cluster "+c.Name,
			metric.With(&awscloudwatch.MetricOptions{DimensionsMap: &map[string]*string{"Cluster": &c.Name}}))
	}
}

// page opens on one data point. It resolves after three periods with none, since
// a sweep that runs late can leave one period empty.
func (b *builder) page(id, description string, metric awscloudwatch.IMetric) {
	alarm := awscloudwatch.NewAlarm(b.scope, new(id+"Alarm"), &awscloudwatch.AlarmProps{
		AlarmDescription: &description, Metric: metric, Threshold: new(1.0), EvaluationPeriods: new(3.0), DatapointsToAlarm: new(1.0),
		TreatMissingData: awscloudwatch.TreatMissingData_NOT_BREACHING,
	})
	pager := awscloudwatchactions.NewSnsAction(b.pagingTopic)
	alarm.AddAlarmAction(pager)
	alarm.AddOkAction(pager)
}

func (b *builder) metricNamespace() string { return "amiferry/" + *b.stack.StackName() }

func perSweep() *awscloudwatch.MetricOptions {
	return &awscloudwatch.MetricOptions{Statistic: new("Sum"), Period: awscdk.Duration_Minutes(new(event.SweepInterval.Minutes()))}
}

// countLogs is a metric of a function's log lines in which a field has a value.
func (b *builder) countLogs(name, metric, field, value string) awscloudwatch.Metric {
	return awslogs.NewMetricFilter(b.scope, new(title(name)+strings.TrimPrefix(metric, title(name))), &awslogs.MetricFilterProps{
		LogGroup: b.functions[name].logs, FilterPattern: awslogs.FilterPattern_StringValue(&field, new("="), &value),
		MetricNamespace: new(b.metricNamespace()), MetricName: &metric,
	}).Metric(perSweep())
}

func sum(metrics map[string]awscloudwatch.IMetric, terms []string) awscloudwatch.IMetric {
	return awscloudwatch.NewMathExpression(&awscloudwatch.MathExpressionProps{
		Expression: new("SUM([" + strings.Join(terms, ", ") + "])"), UsingMetrics: &metrics,
	})
}

// alarm goes off when the metric is 1 or more, or with onSilence, when it is not.
func (b *builder) alarm(id, description string, metric awscloudwatch.IMetric, onSilence bool) {
	props := &awscloudwatch.AlarmProps{
		AlarmDescription: &description, Metric: metric, Threshold: new(1.0), EvaluationPeriods: new(1.0),
		TreatMissingData: awscloudwatch.TreatMissingData_NOT_BREACHING,
	}
	if onSilence {
		props.ComparisonOperator, props.TreatMissingData = awscloudwatch.ComparisonOperator_LESS_THAN_THRESHOLD, awscloudwatch.TreatMissingData_BREACHING
		// CloudWatch looks a few periods further back for data, so one long period would fire far too late.
		props.EvaluationPeriods, props.DatapointsToAlarm = new(6.0), new(6.0)
	}
	alarm := awscloudwatch.NewAlarm(b.scope, new(id+"Alarm"), props)
	actions := []awscloudwatch.IAlarmAction{awscloudwatchactions.NewSnsAction(b.topic)}
	if b.chatTopic != nil {
		actions = append(actions, awscloudwatchactions.NewSnsAction(b.chatTopic))
	}
	// An error may be a person's typo, and the sweep makes up for a dead letter. Neither pages.
	if onSilence && b.pagingTopic != nil {
		actions = append(actions, awscloudwatchactions.NewSnsAction(b.pagingTopic))
	}
	alarm.AddAlarmAction(actions...)
	if onSilence {
		alarm.AddOkAction(actions...)
	}
}
