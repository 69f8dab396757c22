package main

import (
	"strings"
	"testing"
)

func TestConfigSaysWhenItCheckedNoFile(t *testing.T) {
	const none = "has no amiferry.yaml"
	l := newLaptop(t)
	l.run(0, "config", none)
	l.write("other.yaml", "region: eu-west-1")
	printed := l.all(0, "config --config other.yaml")
	l.write("amiferry.yaml", "region: eu-west-1")
	if printed += l.all(0, "config"); strings.Contains(printed, none) {
		t.Errorf("there was a file each time:\n%s", printed)
	}
}

func TestAControlWithNoEndDoesNotLookUndone(t *testing.T) {
	b, _ := onTheNextRelease(t)
	b.run(0, "freeze --comment sale")
	if out := b.run(0, "status", "no end"); strings.Contains(out, "undone") {
		t.Errorf("the freeze is in force:\n%s", out)
	}
}
