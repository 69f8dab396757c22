// Package mutate gives fuzz targets a short run that is the same every time.
// Without -fuzz, go test tries only the corpus, and with it no run repeats.
package mutate

import (
	"math/rand/v2"
	"slices"
)

const runs = 500

// awkward is what tends to break a parser, or the quoting of what it read.
var awkward = []string{
	"\x00", "\x1b[2J", "\r", "\n", "\t", "\ufeff", "\u202e", "\xff", `"`, "'", `\`, "$(", ",", ";", ": ", "- ", "#", "&a ", "*a", "<<: ",
	"{", "}", "[", "]", "null", "-1", "1e999", "99999999999999999999",
}

// Corpus returns the seeds, followed by variations of them.
func Corpus[T string | []byte](seeds ...T) []T {
	rng := rand.New(rand.NewPCG(1, 1))
	corpus := slices.Clone(seeds)
	for range runs {
		data := []byte(string(seeds[rng.IntN(len(seeds))]))
		for range 1 + rng.IntN(3) {
			data = edit(rng, data)
		}
		corpus = append(corpus, T(data))
	}
	return corpus
}

// edit cuts the data short, or removes, repeats or replaces a few bytes.
func edit(rng *rand.Rand, data []byte) []byte {
	from := rng.IntN(len(data) + 1)
	to := min(from+rng.IntN(12), len(data))
	switch rng.IntN(8) {
	case 0:
		return data[:from]
	case 1, 2:
		return slices.Delete(data, from, to)
	case 3:
		return slices.Concat(data[:to], data[from:])
	}
	return slices.Replace(data, from, to, []byte(awkward[rng.IntN(len(awkward))])...)
}
