package main

import "testing"

func TestNoCSVCellIsAFormula(t *testing.T) {
	for text, want := range map[string]string{
		"": "", "prod-1": "prod-1", "a=b; c": "a=b; c",
		"=1+1": "'=1+1", "+1": "'+1", "-1": "'-1", "@SUM(A1)": "'@SUM(A1)", "＝1": "'＝1",
		"\t=1": "' =1", "\r\n=1": "'  =1", `"=1`: `'"=1`, "a;=1": "a;'=1",
	} {
		if got := inertCell(text); got != want {
			t.Errorf("inertCell(%q) = %q, want %q", text, got, want)
		}
	}
}
