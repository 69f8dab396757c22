package rollout

import (
	"fmt"
	"time"

	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/image/release"
	"github.com/amiferry/amiferry/shared/input"
)

// Objects has the words for what a platform's commands act on.
type Objects struct {
	// Kind is as findings spell it, such as machineset, and Singular and Plural as people do.
	Kind, Singular, Plural string
	// WritingModes names the modes in which they can be adopted.
	WritingModes string
	// NoSuch is the reason for a name that none of them has, and List the command that lists them.
	NoSuch finding.Reason
	List   string
}

// Verb names a command.
type Verb string

// The commands.
const (
	Adopt    Verb = "adopt"
	Retry    Verb = "adopt --retry"
	Rollback Verb = "rollback"
	Unmark   Verb = "release"
)

// Command is what a person asks for. The zero Command is an ordinary run.
type Command struct {
	Verb Verb
	// Names limits it to these objects.
	Names []string
	// To is the image or release to roll back to, if amiferry is not to choose.
	To string
	// From limits a rollback to the objects that are on this release.
	From release.List
	// At is when it was given. Runs with the same time are one command.
	At time.Time
}

// Named is an object that a command may name.
type Named interface {
	// Named gives its name, and says why amiferry must leave it alone, if so.
	Named() (name, skip string)
}

// LeftAlone refuses a command for an object that it names. skip is as Named gives it.
func LeftAlone(ref, name, skip string) finding.Finding {
	return Object{Ref: ref}.say(finding.Attention, finding.Ignored, name+" was left as it is. "+skip, "Leave it out, or remove the cause.")
}

// Select picks the objects that a command names, or all if it names none. It refuses
// those that amiferry must leave alone, and after one wrong name it picks nothing.
func Select[T Named](cmd Command, words Objects, all []T) (picked []T, refusals []finding.Finding) {
	if len(cmd.Names) == 0 {
		return all, nil
	}
	var names []string
	found := map[string]bool{}
	for _, name := range cmd.Names {
		found[name] = false
	}
	for _, object := range all {
		name, skip := object.Named()
		names = append(names, name)
		_, named := found[name]
		found[name] = true
		switch {
		case !named:
		case skip != "" && cmd.Verb != Unmark:
			refusals = append(refusals, LeftAlone(words.Kind+"/"+name, name, skip))
		default:
			picked = append(picked, object)
		}
	}
	for _, name := range cmd.Names {
		if !found[name] {
			message := fmt.Sprintf("There is no such %s, so nothing was done; %s", words.Singular, input.Suggest(name, names))
			refusals = append(refusals, Object{Ref: words.Kind + "/" + name}.say(finding.Attention, words.NoSuch, message, words.List))
			picked = nil
		}
	}
	return picked, refusals
}
