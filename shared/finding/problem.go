package finding

import (
	"cmp"
	"errors"
	"fmt"
)

// Problem is an error that knows its reason and what to do about it.
type Problem struct {
	Reason Reason
	Next   string
	// Transient is set when trying again may be enough.
	Transient bool
	Err       error
}

// Problemf makes a Problem that needs a person. The format may use %w.
func Problemf(reason Reason, next, format string, args ...any) *Problem {
	return &Problem{Reason: reason, Next: next, Err: fmt.Errorf(format, args...)}
}

// Transientf makes a Problem that the next run may not have.
func Transientf(reason Reason, format string, args ...any) *Problem {
	return &Problem{Reason: reason, Transient: true, Err: fmt.Errorf(format, args...)}
}

func (p *Problem) Error() string { return p.Err.Error() }

func (p *Problem) Unwrap() error { return p.Err }

// FromError turns a failure into a finding about an object.
func FromError(object string, err error) Finding {
	f := Finding{Object: object, Reason: UnexpectedError, State: Attention, Message: err.Error()}
	if p, ok := errors.AsType[*Problem](err); ok {
		f.Reason, f.Next = p.Reason, p.Next
		if p.Transient {
			f.State = Waiting
			f.Next = cmp.Or(f.Next, "Nothing yet: the next run tries again.")
		}
	}
	return f
}

// IsTransient reports whether err is a Problem that may pass by itself.
func IsTransient(err error) bool {
	p, ok := errors.AsType[*Problem](err)
	return ok && p.Transient
}

// Is reports whether err is a Problem with this reason.
func Is(err error, reason Reason) bool {
	p, ok := errors.AsType[*Problem](err)
	return ok && p.Reason == reason
}
