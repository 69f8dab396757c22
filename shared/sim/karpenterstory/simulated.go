package karpenterstory

import (
	"time"

	"github.com/amiferry/amiferry/shared/sim/karpentersim"
)

// joinTime keeps a node from joining in the seconds for which a sweep pauses.
const joinTime = time.Minute

type simulated struct {
	*karpentersim.Cluster
	w *World
}

// Simulated is the Start of karpentersim.
func Simulated(w *World) Karpenter {
	eks, err := w.InstallKarpenter(w.T.Context(), Name, w.AWS)
	w.must(err)
	eks.Fate, eks.InterruptionQueue, eks.JoinTime = w.Fate, w.Story.InterruptionQueue, joinTime
	w.Clock.OnAdvance(func() { w.must(eks.Run(w.T.Context())) })
	return simulated{eks.Cluster, w}
}

func (s simulated) Objects() *karpentersim.Cluster { return s.Cluster }

func (s simulated) Lose(claim string) { s.w.must(s.Cluster.Lose(s.w.T.Context(), claim)) }

func (s simulated) Pending(pool string) int {
	pending, err := s.Cluster.Pending(s.w.T.Context(), pool)
	s.w.must(err)
	return pending
}

// Rest lets nodes join at once, with a pass for each that a pool may have to replace.
func (s simulated) Rest() {
	s.JoinTime = 0
	defer func() { s.JoinTime = joinTime }()
	for range 4 {
		s.w.must(s.Run(s.w.T.Context()))
	}
}
