//go:build e2e

package e2e

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	sqstypes "github.com/aws/aws-sdk-go-v2/service/sqs/types"
	gocmp "github.com/google/go-cmp/cmp"

	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/sim"
	"github.com/amiferry/amiferry/shared/sim/cfn"
	"github.com/amiferry/amiferry/shared/sim/ec2sim"
	"github.com/amiferry/amiferry/shared/sim/programs"
)

const home = "eu-west-1"

// stack is an account in which the built functions run as a template says.
type stack struct {
	t      testing.TB
	moto   *moto
	clock  *sim.Clock
	ec2    *ec2sim.Sim
	events *sim.Events
	// endpoint is the gateway's URL, and dir the folder that the CLI runs in.
	endpoint, dir string
	// otherAccount makes EC2 take the functions for strangers.
	otherAccount bool
	// findable has the CLI find the stack, and use its table.
	findable bool
	// refusable lists the images and snapshots for which a refused call is the test's subject, and no failure.
	refusable []string

	template  cfn.Template
	routers   map[string]cfn.Router // by region
	functions map[string]*lambda
	iam       *cfn.IAM
	roles     map[string]cfn.Role // by access key id, which is the function's name and network
	members   map[place]memberStack
	// inbox gets the main topic's messages, and eventsInbox those of the events topic, if the stack has one.
	inbox, eventsInbox string

	mu  sync.Mutex
	bus []json.RawMessage
	// calls holds what the functions have asked of AWS.
	calls []awsCall
}

var binaries = map[string]string{}

func binary(t testing.TB, pkg string) string {
	if binaries[pkg] == "" {
		binaries[pkg] = programs.Build(t, pkg)
	}
	return binaries[pkg]
}

// newAccount has no functions yet.
func newAccount(t testing.TB, m *moto) *stack {
	s := &stack{t: t, moto: m, clock: sim.NewClock(time.Now()), dir: t.TempDir()}
	s.ec2, s.events = ec2sim.New(s.clock), &sim.Events{Account: ec2sim.Account, Now: s.clock.Now}
	s.ec2.CopyTime = 30 * time.Second // the functions' clock is the real one, so this one stays close to it
	gateway := httptest.NewServer(s)
	t.Cleanup(gateway.Close)
	s.endpoint = gateway.URL
	return s
}

func synth(t testing.TB, config string) []cfn.Template {
	t.Setenv("PATH", filepath.Dir(programs.Path(t, "node"))+string(os.PathListSeparator)+os.Getenv("PATH"))
	return cfn.Synth(t, config)
}

var stacksMade int

// deploy synthesizes a config, creates its stateful resources in moto, and runs it.
func deploy(t testing.TB, m *moto, config string) *stack {
	s, templates := newAccount(t, m), synth(t, config)
	programs.Must(t, os.WriteFile(filepath.Join(s.dir, "amiferry.yaml"), []byte(config), 0o600))
	stacksMade++
	name := fmt.Sprint("state", stacksMade)
	m.createState(t, name, templates[0])
	s.run(name, templates...)
	return s
}

// run starts the functions of a stack that exists in moto.
func (s *stack) run(stackName string, templates ...cfn.Template) {
	t := s.t
	templates[0].Physical = s.moto.physicalIDs(t, stackName)
	s.moto.addTopics(t, stackName, templates[0])
	s.template, s.routers = templates[0], map[string]cfn.Router{}
	for _, tp := range templates {
		s.routers[tp.Region] = tp.Router(t)
	}
	s.iam, s.functions, s.roles = cfn.SharedIAM(t), map[string]*lambda{}, map[string]cfn.Role{}
	for name, f := range s.template.Functions(t) {
		key := f.Program() + f.Environment.Variables["AMIFERRY_NETWORK"]
		env := append(s.awsEnv(key), f.Env()...)
		s.functions[name] = startLambda(t, binary(t, "functions/"+f.Program()), s.template.Asset(f), time.Duration(f.Timeout)*time.Second, env)
		s.roles[key] = s.template.Role(t, f.Role)
	}
	if s.inbox == "" {
		s.inbox = s.moto.subscribe(t, stackName+"-inbox", s.template.Output(t, "TopicArn"))
	}
	if _, has := s.template.Outputs["EventsTopicArn"]; has && s.eventsInbox == "" {
		s.eventsInbox = s.moto.subscribe(t, stackName+"-events", s.template.Output(t, "EventsTopicArn"))
	}
}

// reconfigure is a second cdk deploy, with another config.
func (s *stack) reconfigure(config string) {
	programs.Must(s.t, os.WriteFile(filepath.Join(s.dir, "amiferry.yaml"), []byte(config), 0o600))
	s.run(fmt.Sprint("state", stacksMade), synth(s.t, config)...)
}

func (s *stack) awsEnv(key string) []string {
	return programs.Env(s.t, "AWS_REGION="+home, "AWS_ENDPOINT_URL="+s.endpoint, "AWS_ACCESS_KEY_ID="+key, "AWS_SECRET_ACCESS_KEY=made-up")
}

// cli runs the built CLI as a person with every right in the account.
func (s *stack) cli(wantStatus int, args ...string) string {
	s.t.Helper()
	cmd := exec.Command(binary(s.t, "scripts/amiferry"), args...)
	var stderr strings.Builder
	cmd.Dir, cmd.Env, cmd.Stderr = s.dir, append(s.awsEnv("person"), "XDG_STATE_HOME="+s.dir), &stderr
	out, err := cmd.Output()
	if _, exited := errors.AsType[*exec.ExitError](err); err != nil && !exited || cmd.ProcessState.ExitCode() != wantStatus {
		s.t.Fatalf("amiferry %v: %v, want status %d\n%s%s", args, err, wantStatus, out, &stderr)
	}
	return string(out) + stderr.String()
}

func (s *stack) emit(event json.RawMessage) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.bus = append(s.bus, event)
}

func (s *stack) takeEvents() (events []json.RawMessage) {
	for _, change := range s.ec2.TakeChanges() {
		s.emit(sim.From(change.Account, s.events.ImageState(change.Image, change.State)))
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	events, s.bus = s.bus, nil
	return events
}

func (s *stack) invoke(name string, payload []byte) json.RawMessage {
	s.t.Helper()
	a := s.functions[name].invoke(payload)
	if a.failed {
		s.t.Errorf("%s failed on %s: %s", name, payload, a.body)
	}
	return a.body
}

func (s *stack) deliver(deliveries []cfn.Delivery) {
	for _, d := range deliveries {
		if d.Target == "arn:aws:events:"+home+":"+ec2sim.Account+":event-bus/default" {
			s.deliver(s.routers[home].Route(s.t, d.Payload))
		} else {
			s.invoke(d.Target, d.Payload)
		}
	}
}

// raise puts an event on the default bus of its account and region.
func (s *stack) raise(event json.RawMessage) {
	var at place
	programs.Must(s.t, json.Unmarshal(event, &at))
	if m, isMember := s.members[at]; isMember {
		s.forward(m, event)
	} else if router, listening := s.routers[at.Region]; listening && at.Account == ec2sim.Account {
		s.deliver(router.Route(s.t, event))
	}
}

// settle lets events and queued messages flow until none is left.
func (s *stack) settle() {
	for busy := true; busy; {
		events := s.takeEvents()
		for _, event := range events {
			s.raise(event)
		}
		busy = len(events)+s.pollQueues() > 0
	}
}

func (s *stack) pollQueues() (count int) {
	type mapping struct{ EventSourceArn, FunctionName string }
	for _, m := range cfn.Properties[mapping](s.t, s.template, "AWS::Lambda::EventSourceMapping") {
		for name, f := range s.template.Functions(s.t) {
			for _, queue := range s.template.IDs("AWS::SQS::Queue") {
				if s.template.Ref(f.LogicalID) != m.FunctionName || s.template.ARN(queue) != m.EventSourceArn {
					continue
				}
				count += s.moto.receive(s.t, s.template.Ref(queue), func(msg sqstypes.Message) {
					s.invoke(name, fmt.Appendf(nil, `{"Records": [{"messageId": %q, "body": %q}]}`, *msg.MessageId, *msg.Body))
				})
			}
		}
	}
	return count
}

func (s *stack) tick(schedule string) {
	s.clock.Advance(time.Millisecond)
	s.deliver(s.routers[home].Tick(schedule, s.events.Schedule(home)))
	s.settle()
}

func (s *stack) sweep() { s.tick("rate(5 minutes)") }

// finishCopies moves EC2's clock past the end of all copies. Their events wait for settle.
func (s *stack) finishCopies() { s.clock.Advance(s.ec2.CopyTime) }

// notification is a message as a queue gets it from the main topic, with the attributes of its twin on the events topic.
type notification struct {
	Subject           string
	MessageAttributes map[string]struct{ Value string }
	finding.Document
}

func (s *stack) notifications() (list []notification) {
	type envelope struct {
		notification
		Message string
	}
	open := func(msg sqstypes.Message) (n envelope) {
		programs.Must(s.t, json.Unmarshal([]byte(*msg.Body), &n))
		return n
	}
	twins := map[string]envelope{}
	if s.eventsInbox != "" {
		s.moto.receive(s.t, s.eventsInbox, func(msg sqstypes.Message) {
			n := open(msg)
			twins[n.Message] = n
		})
	}
	s.moto.receive(s.t, s.inbox, func(msg sqstypes.Message) {
		// moto hands on the whole structure and its attributes. SNS picks the entry for the protocol, and drops them.
		n := open(msg)
		var structure struct{ Default string }
		programs.Must(s.t, json.Unmarshal([]byte(n.Message), &structure))
		document := cmp.Or(structure.Default, n.Message)
		programs.Must(s.t, json.Unmarshal([]byte(document), &n.Document))
		n.MessageAttributes = twins[document].MessageAttributes
		list = append(list, n.notification)
	})
	return list
}

// wantNotified checks the messages since the last look, each given as its
// findings' "state reason object".
func (s *stack) wantNotified(want ...[]string) []notification {
	s.t.Helper()
	var got [][]string
	list := s.notifications()
	for _, n := range list {
		var lines []string
		for _, f := range n.Findings {
			object := f.Object
			if strings.HasPrefix(object, "machine/") || strings.HasPrefix(object, "image/") || strings.HasPrefix(object, "copy/") {
				object = filepath.Dir(object) // the rest is generated
			}
			lines = append(lines, fmt.Sprintf("%s %s %s", f.State, f.Reason, object))
		}
		got = append(got, lines)
	}
	if diff := gocmp.Diff(want, got); diff != "" {
		s.t.Fatalf("notifications (-want +got):\n%s\n%+v", diff, list)
	}
	return list
}

func (s *stack) wantCopies(region string, want int) []ec2sim.Image {
	s.t.Helper()
	copies := s.ec2.Copies(region)
	if len(copies) != want {
		s.t.Fatalf("%s has %d copies, want %d", region, len(copies), want)
	}
	return copies
}

// wantQuiet sweeps once more, and returns EC2's calls, none of which may write.
func (s *stack) wantQuiet() ec2sim.Calls {
	s.t.Helper()
	s.settle()
	s.ec2.TakeCalls()
	s.sweep()
	calls := s.ec2.TakeCalls()
	if writes := calls.Writes(); len(writes) > 0 {
		s.t.Errorf("a second run wrote to AWS: %v", writes)
	}
	s.wantNotified()
	return calls
}
