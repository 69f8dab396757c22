// Package controls gives and undoes deny, freeze, expedite and silence, and finds the
// release that a person means. What they then do is left to each run, through shared/control.
package controls

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/rs/zerolog"

	"github.com/amiferry/amiferry/shared/app/incident"
	"github.com/amiferry/amiferry/shared/client/clock"
	"github.com/amiferry/amiferry/shared/client/ledger"
	"github.com/amiferry/amiferry/shared/control"
	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/input"
)

// Book is where a person's controls go.
type Book struct {
	Store ledger.Store
	Clock clock.Clock
	Actor string
	// Local says that no stack will send their messages, or add them to the history.
	Local bool
}

// CheckComment refuses one that is too long, or that says nothing.
func CheckComment(comment string) error {
	if n := utf8.RuneCountInString(comment); n > control.MaxComment {
		return fmt.Errorf("it has %d characters; shorten it to %d", n, control.MaxComment)
	}
	if strings.TrimSpace(finding.Plain(comment)) == "" {
		return errors.New("say why, for whoever meets this control later")
	}
	return nil
}

// CheckKey refuses what can be no incident's key, nor the start of one.
func CheckKey(key string) error {
	const maxKey = 1024
	start := strings.TrimSuffix(key, "*")
	if key == "" || len(key) > maxKey || strings.Contains(start, "*") || key != strings.TrimSpace(finding.Plain(key)) || key == start && !strings.Contains(key, "/") {
		return fmt.Errorf("%.80q is not the key of an incident; write one such as cluster/prod/machineset/worker/ImageMissing, or its start and then *", key)
	}
	return nil
}

// Give stores a control, which lasts for a time or, with 0, until it is undone.
func (b Book) Give(ctx context.Context, c control.Control, lasts time.Duration) (given control.Event, err error) {
	c.Actor, c.At = b.Actor, b.Clock.Now().UTC()
	if lasts > 0 {
		c.Until = c.At.Add(lasts)
	}
	err = b.update(ctx, func(r *control.Record) { given = r.Give(c) })
	return given, err
}

// Undo ends the controls of a kind and cluster that match. It also returns those that match, and stand for another cluster or for all.
func (b Book) Undo(ctx context.Context, like control.Control, match func(control.Control) bool) (ended []control.Event, left []control.Control, err error) {
	now := b.Clock.Now().UTC()
	var standing control.Set
	err = b.update(ctx, func(r *control.Record) {
		ended = r.Undo(func(c control.Control) bool { return c.Kind == like.Kind && c.Cluster == like.Cluster && match(c) }, now, b.Actor, like.Comment)
		standing = r.InForce(now).Of(like.Kind)
	})
	if err == nil && len(ended) == 0 {
		err = nothingToUndo(like, standing.List)
	}
	return ended, slices.DeleteFunc(standing.List, func(c control.Control) bool { return !match(c) }), err
}

// InForce reads them.
func (b Book) InForce(ctx context.Context) control.Set {
	return ledger.Controls{Store: b.Store}.InForce(ctx, b.Clock.Now())
}

func nothingToUndo(like control.Control, standing []control.Control) error {
	var commands []string
	for _, c := range standing {
		commands = append(commands, c.UndoCommand())
	}
	if len(commands) == 0 {
		return fmt.Errorf("nothing was undone: no %s is in force", like.Kind)
	}
	return fmt.Errorf("nothing was undone: %q is not in force; %s", like, input.Suggest(like.UndoCommand(), slices.Compact(commands)))
}

func (b Book) update(ctx context.Context, change func(*control.Record)) error {
	controls := ledger.Controls{Store: b.Store}
	record, err := controls.Update(ctx, change)
	if err != nil {
		return err
	}
	// If this fails, the stack adds them, or else the next control does.
	if err := incident.RememberControls(ctx, b.Store, record.Untold...); err != nil {
		zerolog.Ctx(ctx).Warn().Err(err).Msg("the control is not in the history yet")
	} else if b.Local {
		_, _ = controls.Update(ctx, func(r *control.Record) {
			for _, e := range record.Untold {
				r.Told(e)
			}
		})
	}
	return nil
}
