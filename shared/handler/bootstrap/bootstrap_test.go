package bootstrap

import (
	"context"
	"encoding/json"
	"errors"
	"testing"
)

func TestAnAnswerAndAnErrorLoseTheirControlCharacters(t *testing.T) {
	const hostile = "a\x1b\u009b\u202ez"
	answer, err := plainly(t.Context(), func(context.Context, json.RawMessage) (string, error) { return hostile, nil }, nil)
	if string(answer) != "\"a   z\"\n" || err != nil {
		t.Errorf("got %q, %v", answer, err)
	}
	_, err = plainly(t.Context(), func(context.Context, json.RawMessage) (string, error) { return "", errors.New(hostile) }, nil)
	if err == nil || err.Error() != "a   z" {
		t.Errorf("got %q", err)
	}
}
