package mutate

import (
	"slices"
	"testing"
)

func TestCorpusIsVariedAndRepeats(t *testing.T) {
	seeds := []string{`{"regions": ["eu-west-1", "eu-central-1"]}`, "name,labels\ncp-1,type=cp\n"}
	corpus := Corpus(seeds...)
	if !slices.Equal(corpus[:2], seeds) || !slices.Equal(corpus, Corpus(seeds...)) {
		t.Error("the corpus lacks its seeds, or differs between runs")
	}
	if distinct := len(slices.Compact(slices.Sorted(slices.Values(corpus)))); distinct < runs*3/4 {
		t.Errorf("only %d of %d inputs differ", distinct, len(corpus))
	}
}
