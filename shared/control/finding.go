package control

import (
	"cmp"
	"fmt"
	"time"

	"github.com/amiferry/amiferry/shared/finding"
)

// Object is how findings name it, such as "deny/al2023@v20260714".
func (c Control) Object() string {
	if c.Target == "" {
		return string(c.Kind)
	}
	return string(c.Kind) + "/" + c.Target
}

// Finding words an event, with who and why.
func (e Event) Finding() finding.Finding {
	c := e.Control
	f := finding.Finding{Cluster: c.Cluster, Object: c.Object(), State: finding.Changed, Message: c.Quote()}
	switch e.What {
	case Given:
		f.Reason, f.Next = finding.ControlGiven, "To end it:\n"+c.UndoCommand()
	case Undone:
		f.Reason, f.Message = finding.ControlUndone, fmt.Sprintf("%s has ended this. %s", cmp.Or(e.Actor, "Someone"), f.Message)
		if e.Comment != "" {
			f.Message = fmt.Sprintf(`%s has ended this: "%s". %s`, cmp.Or(e.Actor, "Someone"), e.Comment, c.Quote())
		}
	case Expired:
		f.Reason, f.Message = finding.ControlExpired, "This has run out. "+f.Message
	case Lasting:
		f.Reason, f.State, f.Next = finding.Frozen, finding.Warning, "If it is no longer needed:\n"+c.UndoCommand()
		f.Message = fmt.Sprintf("Nothing has advanced under this freeze since %s, and it has no end. %s", c.At.UTC().Format(time.DateOnly), f.Message)
	}
	return f.Plain()
}
